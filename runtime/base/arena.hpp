#pragma once

#include <functional>
#include <optional>

namespace flowrun {

// Those of the caller's arena, or fewer under a quota of CPU time.
int default_threads();

// Calls `work` in a TBB arena of so many threads, or else in the caller's if the quota allows.
void in_arena(std::optional<int> threads, const std::function<void()>& work);

// For work so brief that to wake another thread would only slow it down.
void without_workers(const std::function<void()>& work);

// Calls `serve` up to `count` times at once, each with a number of its own, and at least once. The
// calls are tasks of the caller's arena. Only where that has every core, and so can't be exceeded,
// may there be more of them than it has threads. Those get threads of their own, to overlap their
// waits.
void side_by_side(int count, const std::function<void(int)>& serve);
int most_side_by_side();

}  // namespace flowrun
