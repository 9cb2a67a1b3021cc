#pragma once

#include "runtime/io/formats/hdf5/library.hpp"

namespace flowrun::hdf5 {

// How a stored type is read.
struct Element {
  DType dtype;
  bool swapped;
  bool is_plain;  // its bytes are already those of `dtype`
  Id converted;   // otherwise, what the library converts them to
  Shape shape{};  // of a type that is itself an array

  int64_t bytes() const { return bytes_of(dtype, elements(shape)); }
};

// Throws InputError unless it holds numbers.
Element element_of(const Id& type);

}  // namespace flowrun::hdf5
