// Samples that files hold in a way that no dtype describes. They are converted by expressions, so
// on either device, and fused with the work beside them.
#pragma once

#include "runtime/io/formats/format.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

std::string_view name_of(SampleCode code);
DType with_other_sign(DType integer);

// The values that the stored integers stand for.
Stream decoded(const Stream& stored, SampleCode code);

// The nearest 8-bit floats, as bytes. `float8_e4m3fn` has no infinity, so it is clipped.
Stream as_float8(Builder& graph, const Stream& in, SampleCode code);

// Integers whose bytes in memory are the values' in big-endian order.
Stream as_big_endian(Builder& graph, const Stream& in, SampleCode code);

}  // namespace flowrun
