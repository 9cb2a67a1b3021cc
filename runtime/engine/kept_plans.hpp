#pragma once

#include <list>
#include <mutex>

#include "runtime/plan/planner.hpp"

namespace flowrun {

// Of each instance, for each segment and each device that takes its chunks.
using Kernels = std::map<std::pair<const Segment*, int>, std::vector<Kernel>>;

// A small job's plan, ready to run again. No run changes what it decided. Its sources, sinks and
// stores serve one run at a time, and are rewound after each.
struct KeptPlan {
  std::string key;                  // all that it depends on
  std::shared_ptr<void> endpoints;  // where its sources and sinks find the arrays of each run
  LoweringState lowering;
  Settings settings;
  Plan plan;
  Kernels kernels{};

  // Returns false if some part of it can't run twice.
  bool rewind() const;
};

// The plans that a machine ran last. A run takes its plan out, so any thread may call this.
class KeptPlans {
 public:
  std::unique_ptr<KeptPlan> take(const std::string& key);
  void keep(std::unique_ptr<KeptPlan> plan);
  void clear();

 private:
  std::mutex mutex_;
  std::list<std::unique_ptr<KeptPlan>> plans_;  // the latest first
};

}  // namespace flowrun
