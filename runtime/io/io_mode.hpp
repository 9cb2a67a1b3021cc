#pragma once

#include <cstdint>

#include "runtime/base/text.hpp"

namespace flowrun {

enum class IoMode : std::uint8_t { automatic, direct, buffered };

// Below this size, the page cache costs too little to be worth bypassing.
inline constexpr int64_t kLargeFile = 64 * MiB;

}  // namespace flowrun
