#pragma once

#include <map>

#include "runtime/store/host_stage.hpp"

namespace flowrun {

// A host stage that does most of its work on several chunks at once.
class ParallelHostStage : public SerialHostStage {
 public:
  // What remains to be done for a chunk once those before it are done. Its bytes last until then.
  using Rest = std::function<void(Store&)>;

  void preview(int64_t offset, ConstBytes from) final {
    Rest rest = digest(offset, from);
    const std::scoped_lock lock{mutex_};
    waiting_.emplace(offset, std::move(rest));
  }

  void put(ConstBytes, Store& to) final {
    std::unique_lock lock{mutex_};
    const auto next = waiting_.extract(waiting_.begin());
    lock.unlock();
    next.mapped()(to);
  }

 protected:
  virtual Rest digest(int64_t offset, ConstBytes from) = 0;

 private:
  std::mutex mutex_;
  std::map<int64_t, Rest> waiting_;
};

}  // namespace flowrun
