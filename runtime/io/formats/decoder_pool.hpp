#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace flowrun {

// A library's handles on one file, each of which only one thread may use at a time.
template <class Decoder>
class DecoderPool {
 public:
  // Calls `work` with an idle one, by preference one that `is_ready`, or else with a new one. One
  // that throws isn't used again.
  template <class IsReady, class Work>
  void use(const std::string& path, IsReady is_ready, Work work) {
    std::unique_ptr<Decoder> decoder;
    if (const std::scoped_lock lock{mutex_}; !idle_.empty()) {
      const auto chosen = std::find_if(idle_.begin(), idle_.end() - 1,
                                       [&](const auto& idle) { return is_ready(*idle); });
      decoder = std::move(*chosen);
      idle_.erase(chosen);
    }
    if (!decoder) decoder = std::make_unique<Decoder>(path);
    work(*decoder);
    const std::scoped_lock lock{mutex_};
    idle_.push_back(std::move(decoder));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Decoder>> idle_;
};

}  // namespace flowrun
