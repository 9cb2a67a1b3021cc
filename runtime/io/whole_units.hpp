#pragma once

#include "runtime/io/endpoints.hpp"

namespace flowrun {

// Regroups bytes that come in order, but are cut anywhere, into whole units such as frames.
class WholeUnits {
 public:
  // Gives `take` the units that `from` completes, and keeps the start of the next.
  void add(ConstBytes from, size_t unit, const std::function<void(ConstBytes)>& take) {
    if (!partial_.empty()) {
      const ConstBytes rest = from.first(std::min(unit - partial_.size(), from.size()));
      partial_.insert(partial_.end(), rest.begin(), rest.end());
      from = from.subspan(rest.size());
      if (partial_.size() < unit) return;
      take(partial_);
    }
    const size_t whole = from.size() / unit * unit;
    if (whole > 0) take(from.first(whole));
    partial_.assign(from.begin() + static_cast<int64_t>(whole), from.end());
  }

  void archive(Archive& archive) { archive(partial_); }

 private:
  std::vector<u8> partial_;
};

}  // namespace flowrun
