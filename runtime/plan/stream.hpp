#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime/base/metadata.hpp"
#include "runtime/base/record.hpp"
#include "runtime/expr/number.hpp"

namespace flowrun {

class Ragged;
struct Fields;
struct Transposition;

enum class StreamAxis : std::uint8_t {
  present,
  single,  // present, with one frame that applies to every frame of a stream that it meets
  absent,  // the array is just its one frame, which applies likewise
};

// A node's result, as ops see it. Its elements are an expression, which later nodes extend, so
// nothing is put in memory until a step or a sink needs it there.
struct Stream {
  Number value;
  Shape frame;
  int length;
  StreamAxis axis = StreamAxis::present;
  std::shared_ptr<const Fields> record{};  // if the entries of a frame are named
  int backing = -1;       // a buffer that holds exactly these elements, if one does
  std::set<int> fused{};  // nodes whose work is still in the expression
  std::shared_ptr<const Ragged> ragged{};  // if the elements are the bytes of such records
  Metadata meta{};                         // only of a node's inputs
  bool is_lone_file = false;               // its `single` axis was added by `stack: true`
  std::shared_ptr<const Transposition> transposes{};  // only of a node's inputs

  DType dtype() const { return value.dtype; }
  bool is_ragged() const { return ragged != nullptr; }
  int64_t frame_size() const { return elements(frame); }

  // The same shape with other elements.
  Stream with(Number other) const { return {std::move(other), frame, length, axis, {}, -1, fused}; }
  // The real or imaginary part.
  Stream part(int which) const { return with(Number::inexact(which == 0 ? value.re : value.im)); }
};

// The matrix whose transpose a node's result is. An op that can use the matrix itself saves the
// passes that transposing takes.
struct Transposition {
  Stream matrix;
  int node;
};

// The fields of a stream of records, each in its own type. See kernels/common/records.hpp.
struct Fields {
  std::vector<RecordField> layout;  // of a structure without gaps
  std::vector<Stream> columns;
  int64_t bytes = 0;     // of that structure
  bool is_plain = true;  // the stream's one dtype holds them all exactly

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const RecordField& field : layout) all.push_back(field.name);
    return all;
  }
};

}  // namespace flowrun
