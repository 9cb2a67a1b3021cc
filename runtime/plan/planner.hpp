#pragma once

#include "runtime/plan/cost.hpp"
#include "runtime/plan/lowering.hpp"
#include "runtime/plan/sizing.hpp"
#include "runtime/plan/spilling.hpp"

namespace flowrun {

// The CPU's and the GPU's. With the job, they decide its graph.
using Grains = std::array<Grain, 2>;

// All that was decided about a job before its first chunk. The Session that runs it owns it, and
// may leave it with the Machine as a KeptPlan.
struct Plan {
  Graph graph;
  std::vector<Segment> segments;  // in the order of their passes
  Sizing sizing;
  Footprint limits;
  std::vector<int> gpus;  // ordinals, which may repeat
  Spilling spilling{};
  Grains grains{};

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
  // `threads` is the number of CPU workers. If `likely` proves to be the plan's limits, and the
  // place is the job's own or the CPU, the job is lowered only once.
  Planner(const JobSpec& job, Wiring wiring, int threads, Footprint likely = {kNoLimit, kNoLimit},
          LoweringState lowering = {});

  LoweringState& lowering() { return lowering_; }
  const LoweringState& lowering() const { return lowering_; }

  const Work& work() const { return work_; }
  bool needs_cuda() const { return needs_cuda_; }
  bool brings_framework() const { return brings_framework_; }
  // Whether it takes several kernels, side by side, to fill a GPU.
  bool overlaps_kernels() const { return overlaps_kernels_; }
  bool reads_a_pipe() const { return reads_a_pipe_; }
  // Whether it is all in memory, runs none of the user's code, and takes a moment on one core.
  bool is_small() const { return is_small_ && !depends_on_data; }
  const Footprint& likely_limits() const { return likely_; }

  // Throws CapsTooSmall if a limit is.
  Plan plan(Place place, Footprint limits, const std::vector<int>& gpus = {0});

  // Those of a checkpoint, which suits only the same graph. They are used if they fit.
  std::optional<Grains> saved_grains;
  // Of a node that had to be computed first. The job is then planned only to advise its caps.
  std::optional<CapsTooSmall> early_refusal;
  bool depends_on_data = false;  // it has such a node

 private:
  LoweringChoices choices_for(Place place, Footprint limits, const Team& team,
                              int64_t grain_divisor) const;
  Plan draft(const LoweringChoices& choices);  // with its segments, but no sizes
  // `set_aside` is host memory that the plan must leave free.
  Plan attempt(const LoweringChoices& choices, Footprint limits, const std::vector<int>& gpus,
               int64_t set_aside);
  std::optional<Plan> fitting(Place place, Footprint limits, const std::vector<int>& gpus,
                              int64_t set_aside = 0);
  Footprint enough_for(Place place, Footprint limits, const std::vector<int>& gpus);

  const JobSpec& job_;
  Wiring wiring_;
  int threads_;
  Footprint likely_;
  LoweringState lowering_;
  std::optional<std::pair<LoweringChoices, Plan>> first_;  // until a plan takes it
  Work work_;
  bool needs_cuda_ = false;
  bool brings_framework_ = false;
  bool overlaps_kernels_ = false;
  bool reads_a_pipe_ = false;
  bool is_small_ = false;
};

// For `flowrun plan` and the log.
std::string label_of(const Graph& graph, const Value& value);
std::string label_of(const Graph& graph, const Output& output);
std::string heading_of(const Graph& graph, const Segment& segment);
std::string text_of(const Graph& graph, const TierPlan& tier);
std::string describe(const Plan& plan);
std::string describe_as_dot(const Plan& plan);

}  // namespace flowrun
