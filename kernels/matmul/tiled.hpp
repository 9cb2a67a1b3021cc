#pragma once

#include "kernels/matmul/gemm.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

// Products of [m, k] and [k, n] where neither factor need fit on the device. The factors may have
// any dtype, and each of a's frames holds whole rows.

// The result, in the arithmetic's dtype, is built a tile at a time.
Stream tiled_product(Builder& graph, Arithmetic arithmetic, const Stream& a, const Stream& b,
                     const Shape& frame);

// For a result that is small beside its factors: the products of slices of the inner axis, one in
// each frame. `size` is that of one of them.
Stream partial_products(Builder& graph, Arithmetic arithmetic, const Stream& a, const Stream& b,
                        const Product& size);

}  // namespace flowrun
