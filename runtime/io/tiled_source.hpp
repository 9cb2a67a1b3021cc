#pragma once

#include "runtime/io/blocks.hpp"
#include "runtime/io/tiled_array.hpp"

namespace flowrun {

// A slice of a tiled array, as a stream of blocks. One block is the slice in C order.
//
// Its bytes come in bands, which are the least runs that share no tile. Any range can be read, but
// only whole bands decode each tile once, so the plan keeps to those (plan/bands.hpp).
class TiledSource final : public Source {
 public:
  explicit TiledSource(const std::shared_ptr<TiledArray>& array);
  TiledSource(std::shared_ptr<TiledArray> array, std::vector<Stride> slice, Blocks blocks);

  bool operator==(const TiledSource& other) const {
    return array_ == other.array_ && slice_ == other.slice_ && blocks_ == other.blocks_;
  }

  TiledArray& array() const { return *array_; }
  const Shape& shape() const { return blocks_.array(); }
  const Blocks& blocks() const { return blocks_; }
  int64_t block_bytes() const { return elements(blocks_.frame()) * array_->item_bytes(); }

  // Some entries of an axis, in C order.
  TiledSource sliced(size_t axis, const Stride& entries) const;
  // The blocks' edges must be those of cells.
  TiledSource in_blocks(Blocks blocks) const { return {array_, slice_, std::move(blocks)}; }

  // As for the array, in the slice's own entries.
  Range cell_around(size_t axis, int64_t entry) const;
  int64_t largest_cell(size_t axis) const;
  int64_t cell_bytes() const;
  // About what share of the array's tiles it touches.
  double coverage() const;

  int64_t largest_band() const;
  int64_t start_of_band(int64_t offset) const;
  // Bands start at every multiple of this. It is `largest_band` if they are all alike.
  int64_t period() const;

  void read(int64_t offset, Bytes to) override;

  // How a range of whole items is filled: first with zeros, where blocks are padded.
  struct Filling {
    std::vector<Bytes> zeros;
    std::vector<TiledArray::Box> boxes;
  };
  // It only computes with `to`, which may be on a GPU.
  void add_range(int64_t offset, Bytes to, Filling& filling) const;
  TiledArray::Copies copies_for(const Filling& filling) const {
    return array_->copies_for(filling.boxes, strides_);
  }

 private:
  void add_block(int64_t block, Range bytes, u8* to, Filling& filling) const;

  std::shared_ptr<TiledArray> array_;
  std::vector<Stride> slice_;
  Blocks blocks_;
  Shape strides_;         // within a block, in bytes
  size_t band_axis_ = 0;  // the first along which a tile has several of the slice's entries
};

}  // namespace flowrun
