#include "runtime/engine/mirror.hpp"

namespace flowrun {

Mirror::Mirror(Accelerator& gpu, const MirrorPlan& plan) : memory_{gpu.allocate(plan.bytes())} {
  for (int64_t k = 0; k < plan.parts; ++k) unused_.push_back(memory_.get() + k * plan.part_bytes);
}

Mirror::Parts Mirror::make_room(Range bytes) {
  const std::scoped_lock lock{mutex_};
  if (unused_.empty()) {
    const auto idle = std::ranges::find_if(
        by_end_, [](const auto& entry) { return entry.second.use_count() == 1; });
    if (idle == by_end_.end()) return {};
    unused_.push_back(by_end_.extract(idle).mapped()->data);
  }
  const auto part = std::make_shared<Part>(Part{bytes, unused_.back()});
  unused_.pop_back();
  return {part};
}

void Mirror::publish(const Parts& parts) {
  const std::scoped_lock lock{mutex_};
  for (const std::shared_ptr<Part>& part : parts) by_end_.emplace(part->bytes.end, part);
}

Mirror::Parts Mirror::find(Range bytes) {
  const std::scoped_lock lock{mutex_};
  Parts found;
  for (int64_t at = bytes.begin; at < bytes.end; at = found.back()->bytes.end) {
    const auto next = by_end_.upper_bound(at);
    if (next == by_end_.end() || next->second->bytes.begin > at) return {};
    found.push_back(next->second);
  }
  return found;
}

}  // namespace flowrun
