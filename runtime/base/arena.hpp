#pragma once

#include <functional>
#include <optional>

namespace flowrun {

// Calls `work` in a TBB arena of so many threads, or else in the caller's.
void in_arena(std::optional<int> threads, const std::function<void()>& work);

}  // namespace flowrun
