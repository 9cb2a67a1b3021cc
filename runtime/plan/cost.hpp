#pragma once

#include "runtime/device/speeds.hpp"
#include "runtime/plan/segment.hpp"

namespace flowrun {

struct Estimate {
  double cpu_seconds = 0;
  double cuda_seconds = 0;
};

// What there is to do in the segments that `auto` may place. It depends only on the job, so `auto`
// chooses alike each time on the same machine in the same state.
class Work {
 public:
  Work() = default;
  Work(const Graph& graph, std::span<const Segment> segments, int threads, int ranks);

  Estimate estimate(const Speeds& speeds, bool gpu_is_open) const;

 private:
  // Of one segment. All but the first are in bytes.
  struct Part {
    double additions = 0;
    double in_arrays = 0;  // read where they lie
    double copied = 0;     // read out of files and stores
    double uploaded = 0;   // of both, less what an earlier segment leaves on the GPU
    double uncached = 0;   // in buffers too large for the CPU's caches
    double written = 0;
    double kept = 0;  // of those, in memory
  };

  std::vector<Part> parts_;
  int threads_ = 1;
  double library_seconds_ = 0;
  bool gpu_starts_anyway_ = false;
};

}  // namespace flowrun
