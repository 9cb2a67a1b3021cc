#pragma once

namespace flowrun {

// Names what this thread does meanwhile, through NVTX, for Nsight's timeline. With no profiler
// attached, it costs a branch.
class ProfiledRange {
 public:
  explicit ProfiledRange(const char* name);
  ProfiledRange(const ProfiledRange&) = delete;
  ~ProfiledRange();
};

}  // namespace flowrun
