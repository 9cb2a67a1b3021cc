#pragma once

#include "runtime/plan/cost.hpp"
#include "runtime/plan/lowering.hpp"
#include "runtime/plan/sizing.hpp"
#include "runtime/plan/spilling.hpp"

namespace flowrun {

// All that was decided about a job before its first chunk. The Session that runs it owns it.
struct Plan {
  Graph graph;
  std::vector<Segment> segments;  // in the order of their passes
  Sizing sizing;
  Footprint limits;
  std::vector<int> gpus;  // ordinals, which may repeat
  Spilling spilling{};

  int passes() const { return segments.back().level.pass + 1; }
  bool uses(Place place) const { return std::ranges::count(segments, place, &Segment::place) > 0; }
};

// The refusal of caps, which names some that work.
struct CapsTooSmall : InputError {
  CapsTooSmall(Footprint given, Footprint enough);

  Footprint advised;  // zero for a cap that may stay as it is
};

// Turns one job into plans. Making it checks the nodes and opens their inputs, but touches no
// output.
class Planner {
 public:
  // `threads` is the number of CPU workers.
  Planner(const JobSpec& job, Wiring wiring, int threads, LoweringState lowering = {});

  const LoweringState& lowering() const { return lowering_; }

  // Whether `auto` should choose a GPU if there is one, and whether it must.
  bool prefers_cuda() const {
    return needs_cuda_ || estimate_.cuda_seconds < estimate_.cpu_seconds;
  }
  const Estimate& estimated() const { return estimate_; }
  bool needs_cuda() const { return needs_cuda_; }
  // Whether it takes several kernels, side by side, to fill a GPU.
  bool overlaps_kernels() const { return overlaps_kernels_; }
  bool reads_a_pipe() const { return reads_a_pipe_; }

  // Throws CapsTooSmall if a limit is.
  Plan plan(Place place, Footprint limits, const std::vector<int>& gpus = {0});

  // Of a node that had to be computed first. The job is then planned only to advise its caps.
  std::optional<CapsTooSmall> early_refusal;

 private:
  // `set_aside` is host memory that the plan must leave free.
  Plan attempt(Place place, Footprint limits, const std::vector<int>& gpus, int64_t grain_divisor,
               int64_t set_aside);
  std::optional<Plan> fitting(Place place, Footprint limits, const std::vector<int>& gpus,
                              int64_t set_aside = 0);
  Footprint enough_for(Place place, Footprint limits, const std::vector<int>& gpus);

  const JobSpec& job_;
  Wiring wiring_;
  int threads_;
  LoweringState lowering_;
  Estimate estimate_;
  bool needs_cuda_ = false;
  bool overlaps_kernels_ = false;
  bool reads_a_pipe_ = false;
};

// For `flowrun plan` and the log.
std::string label_of(const Graph& graph, const Value& value);
std::string label_of(const Graph& graph, const Output& output);
std::string heading_of(const Graph& graph, const Segment& segment);
std::string describe(const Plan& plan);
std::string describe_as_dot(const Plan& plan);

}  // namespace flowrun
