#include "runtime/engine/kept_plans.hpp"

namespace flowrun {

bool KeptPlan::rewind() const {
  const auto source_rewinds = [](const Value& value) {
    return !value.source || value.source->rewind();
  };
  const auto sink_rewinds = [](const Output& output) { return output.sink->rewind(); };
  return std::ranges::all_of(plan.graph.outputs, sink_rewinds) &&
         std::ranges::all_of(plan.graph.values, source_rewinds);
}

std::unique_ptr<KeptPlan> KeptPlans::take(const std::string& key) {
  const std::scoped_lock lock{mutex_};
  const auto found = std::ranges::find(plans_, key, &KeptPlan::key);
  if (found == plans_.end()) return nullptr;
  std::unique_ptr<KeptPlan> taken = std::move(*found);
  plans_.erase(found);
  return taken;
}

void KeptPlans::keep(std::unique_ptr<KeptPlan> plan) {
  constexpr size_t kMostPlans = 16;
  const std::scoped_lock lock{mutex_};
  plans_.push_front(std::move(plan));
  if (plans_.size() > kMostPlans) plans_.pop_back();
}

void KeptPlans::clear() {
  const std::scoped_lock lock{mutex_};
  plans_.clear();
}

}  // namespace flowrun
