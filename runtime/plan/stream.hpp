#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime/base/metadata.hpp"
#include "runtime/expr/number.hpp"

namespace flowrun {

class Ragged;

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
  std::vector<std::string> fields{};  // names for the entries of a record
  int backing = -1;                   // a buffer that holds exactly these elements, if one does
  std::set<int> fused{};              // nodes whose work is still in the expression
  std::shared_ptr<const Ragged> ragged{};  // if the elements are the bytes of such records
  Metadata meta{};                         // only of a node's inputs

  DType dtype() const { return value.dtype; }
  bool is_ragged() const { return ragged != nullptr; }
  int64_t frame_size() const { return elements(frame); }

  // The same shape with other elements.
  Stream with(Number other) const { return {std::move(other), frame, length, axis, {}, -1, fused}; }
  // The real or imaginary part.
  Stream part(int which) const { return with(Number::inexact(which == 0 ? value.re : value.im)); }
};

}  // namespace flowrun
