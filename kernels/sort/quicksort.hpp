#pragma once

#include "runtime/base/buffer.hpp"

namespace flowrun::sort {

__extension__ using u128 = unsigned __int128;

// Highway's vectorised quicksort, on one core.
void quicksort(u32* items, i64 count);
void quicksort(u64* items, i64 count);
void quicksort(u128* items, i64 count);

}  // namespace flowrun::sort
