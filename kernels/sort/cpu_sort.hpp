#pragma once

#include "kernels/sort/order.hpp"

namespace flowrun::sort {

int64_t cpu_work_bytes(const Order& order, int64_t count);

// Sorts a large block on all cores.
void sort_on_cpu(const Order& order, const Block& block, u8* work);

// The same for a block of which only the first few are wanted.
void take_first_on_cpu(const Order& order, const Block& block, u8* work);

}  // namespace flowrun::sort
