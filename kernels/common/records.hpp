// Records: frames of named scalars, each of its own type. To most ops a record is the array that
// `stacked` makes of its fields. Those that only move or write frames keep every field exact.
#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

// np.stack(inputs, axis=-1), of streams with equal frames.
Stream stacked(Builder& graph, std::span<const Stream> inputs);

// The fields of an `array` that was stacked from these columns.
Fields record_of(const Stream& array, std::vector<std::string> names, std::vector<Stream> columns);
Stream as_record(Builder& graph, std::vector<std::string> names, std::vector<Stream> columns);

// A record as frames of uint64, which hold the bits of each field, or of its two parts, as int64,
// uint64 or float64. Other words may come `after` those.
Stream words_of(Builder& graph, const Fields& record, std::vector<Stream> after = {});
// The reverse, for fields of these names and types.
Stream from_words(Builder& graph, const Stream& words, const Fields& like);

// The real value that is stored as these bits, in the low end of a uint64. It takes no bfloat16.
Expr stored_value(const Expr& bits, DType dtype);

// A uint64 that sorts as this field does, with NaN last either way.
Stream sorting_key(const Stream& column, bool descending);

// Applies an operation that only drops, repeats or reorders whole frames.
Stream moving_frames(Builder& graph, const Stream& in,
                     const std::function<Stream(const Stream&)>& operation);

// A stream whose bytes are the record as a structure without gaps, with the layout of `fields`.
Stream packed_record(Builder& graph, const Fields& record);
// The record in frames of bytes that hold such a structure, in any layout.
Stream unpacked_record(Builder& graph, const Stream& bytes, std::span<const RecordField> fields);

// For a `destination` that has one type. It refuses a record that its array would round.
Stream as_plain_array(Builder& graph, const Stream& in, const std::string& destination);

}  // namespace flowrun
