#pragma once

#include "runtime/base/shape.hpp"
#include "runtime/io/gathered_source.hpp"

namespace flowrun {

// An array cut into boxes, which follow each other in C order. As frames of a stream they all have
// the shape of the largest, and zeros where they are smaller.
class Blocks {
 public:
  using Edges = std::vector<int64_t>;  // along one axis, from 0 to its size

  explicit Blocks(std::vector<Edges> edges);
  static Blocks regular(const Shape& array, const Shape& block);
  static Blocks one(const Shape& array) { return regular(array, array); }

  bool operator==(const Blocks&) const = default;

  const std::vector<Edges>& edges() const { return edges_; }
  const Shape& array() const { return array_; }
  const Shape& frame() const { return frame_; }
  int64_t count() const { return count_; }
  int64_t along(size_t axis) const { return std::ssize(edges_[axis]) - 1; }
  bool is_padded() const { return count_ * elements(frame_) != elements(array_); }
  // Where a block lies along each axis.
  std::vector<Range> box_of(int64_t block) const;

  // Where the bytes of the stream of blocks lie in the array, to gather or to scatter them.
  GatheredSource::Runs runs(int64_t item_bytes) const;

 private:
  std::vector<Edges> edges_;
  Shape array_;
  Shape frame_;
  int64_t count_ = 1;
};

}  // namespace flowrun
