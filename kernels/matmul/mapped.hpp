#pragma once

#include "kernels/matmul/gemm.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

// The stream in the arithmetic's dtype.
Stream as_factor(Builder& graph, const Stream& in, Arithmetic arithmetic);

// A factor of a run of products.
struct Factor {
  Stream stream;
  bool shared;  // it is one matrix, which stays on the device, rather than one for each product
};

// The products of [m, k] and [k, n] matrices, one after another, as a stream of `type`.
Stream mapped_products(Builder& graph, Arithmetic arithmetic, const Product& size, const Factor& a,
                       const Factor& b, const StreamType& type);

// For streams of [k, m] and [k, n] that have one length: transpose(a) @ b of each run of `size.k`
// frames, as a frame of [m, n]. The last run may be short.
Stream products_of_runs(Builder& graph, Arithmetic arithmetic, const Product& size, const Stream& a,
                        const Stream& b);

}  // namespace flowrun
