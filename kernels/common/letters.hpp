#pragma once

#include "runtime/base/buffer.hpp"

namespace flowrun {

// Copies letters and skips line feeds, which it counts, up to any other byte or `end`. Advances
// `from` and `to`. There must be room at `to` for all the bytes up to `end`.
i64 copy_letters(const u8*& from, const u8* end, u8*& to);

}  // namespace flowrun
