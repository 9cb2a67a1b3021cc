#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

// The note on a run's outputs that says what made them, so that `each` can skip the run next time.
// It is an extended attribute or, on a file system that has none, a hidden file.
class FinishedMark {
 public:
  FinishedMark(const LoweringState& lowering, const std::string& job);

  // Whether the outputs are just as this job left them, and made from these inputs.
  bool is_set() const;
  void set() const;

 private:
  std::string text() const;

  std::vector<std::string> targets_;  // none unless the run is all in regular files
  std::string identity_;
};

}  // namespace flowrun
