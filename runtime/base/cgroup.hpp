// What a container or a batch system allows this process. Each is the least of its cgroup's and
// the ancestors', in either version's layout, and is read once.
#pragma once

#include <cstdint>
#include <optional>

namespace flowrun {

std::optional<int64_t> memory_quota();
std::optional<int64_t> cpu_quota();  // in cores, rounded up

}  // namespace flowrun
