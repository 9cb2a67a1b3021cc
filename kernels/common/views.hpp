#pragma once

#include <complex>

#include "runtime/plan/op.hpp"

namespace flowrun {

// Rearrangements that ops are built from. Axis 0 is the stream's.

// The same elements in another shape, which must hold exactly as many.
Stream reshaped(const Stream& in, Shape frame, int length);
// The first elements in another shape.
Stream truncated(const Stream& in, Shape frame, int length);

// `order` lists the frame's axes, from 1.
Stream transposed(Builder& graph, const Stream& in, const std::vector<int>& order);
// Entries first + k * step along an axis of the frame.
Stream sliced(Builder& graph, const Stream& in, int axis, int64_t first, int64_t step,
              int64_t count);
// `before` zeros, the input, then `after` zeros along any axis.
Stream padded(Builder& graph, const Stream& in, int axis, int64_t before, int64_t after);

// The position along an axis, for each element of a stream of such frames.
Expr coordinate(const Shape& frame, int axis);
// Sums of at most `count` values of `terms`, with the range that they can have if they are int64.
Stream as_sums_of(Stream sums, const Number& terms, int64_t count);
// np.where, with its result type.
Number chosen(const Expr& test, const Number& yes, const Number& no);
// `in` where the test holds, and zero elsewhere.
Stream masked(const Stream& in, const Expr& test);

// Constants, as a result with no stream axis.
Stream complex_table(Builder& graph, std::span<const std::complex<double>> numbers, Reg type);
// A table or other result without a stream axis, laid along one axis of every frame.
Number along_axis(Builder& graph, const Stream& table, const Stream& like, int axis);

// Applies a real operation to each part of a stream of floats.
Stream by_parts(const Stream& in, const std::function<Stream(const Stream&)>& operation);

// A product of complex floats, from real operations on their sizes and angles in float64.
Stream by_polar_parts(const Stream& in, const std::function<Stream(const Stream&)>& multiply,
                      const std::function<Stream(const Stream&)>& add);

// The whole array as a stream. A result that has no stream axis lends its first axis.
Stream as_stream(Builder& graph, const Stream& in);
// The reverse, for a stream of known length.
Stream as_one_frame(Builder& graph, const Stream& in);
// Applies an operation to the whole array.
Stream on_array(Builder& graph, const Stream& in,
                const std::function<Stream(const Stream&)>& operation);

// An axis that the user gave by its name, or by its number, counted from the end if negative.
int axis_of(const Field& field, size_t rank, const Metadata& meta);
std::vector<int> axes_of(const Field& field, size_t rank, const Metadata& meta);

// The `tail` key of ops that cut a stream into frames.
enum class Tail : std::uint8_t { error, drop, pad };
Key tail_key();
Tail tail_of(const Args& args);

bool ends_with(const Shape& shape, const Shape& end);
// Whether cutting a stream into other frames leaves its channels apart from its time.
bool keeps_channels(const Shape& old, const Shape& frame);

// x.reshape(-1, *frame)
Stream regrouped(Builder& graph, const Stream& in, const Shape& frame, Tail tail);

}  // namespace flowrun
