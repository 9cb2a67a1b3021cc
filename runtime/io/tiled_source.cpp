#include "runtime/io/tiled_source.hpp"

namespace flowrun {
namespace {

std::vector<Stride> all_of(const Shape& shape) {
  std::vector<Stride> slice;
  for (const int64_t size : shape) slice.push_back({0, 1, size});
  return slice;
}

}  // namespace

TiledSource::TiledSource(const std::shared_ptr<TiledArray>& array)
    : TiledSource{array, all_of(array->shape()), Blocks::one(array->shape())} {}

TiledSource::TiledSource(std::shared_ptr<TiledArray> array, std::vector<Stride> slice,
                         Blocks blocks)
    : array_{std::move(array)}, slice_{std::move(slice)}, blocks_{std::move(blocks)} {
  for (size_t axis = 0; axis < slice_.size(); ++axis)
    strides_.push_back(array_->item_bytes() *
                       elements(std::span{blocks_.frame()}.subspan(axis + 1)));
  while (band_axis_ + 1 < slice_.size() && largest_cell(band_axis_) == 1) ++band_axis_;
}

TiledSource TiledSource::sliced(size_t axis, const Stride& entries) const {
  std::vector<Stride> slice = slice_;
  slice[axis] = slice[axis].of(entries);
  Shape smaller = shape();
  smaller[axis] = entries.count;
  return {array_, std::move(slice), Blocks::one(smaller)};
}

Range TiledSource::cell_around(size_t axis, int64_t entry) const {
  return slice_[axis].within(array_->cell_around(axis, slice_[axis].at(entry)));
}

int64_t TiledSource::largest_cell(size_t axis) const {
  return std::min(ceil_div(array_->largest_cell(axis), std::abs(slice_[axis].step)),
                  slice_[axis].count);
}

int64_t TiledSource::cell_bytes() const {
  int64_t bytes = array_->item_bytes();
  for (size_t axis = 0; axis < slice_.size(); ++axis) bytes *= largest_cell(axis);
  return bytes;
}

double TiledSource::coverage() const {
  double share = 1;
  for (size_t axis = 0; axis < slice_.size(); ++axis) {
    const Stride& entries = slice_[axis];
    const Range spanned = hull(array_->cell_around(axis, entries.first),
                               array_->cell_around(axis, entries.at(entries.count - 1)));
    share *= static_cast<double>(std::min<Int128>(
                 spanned.size(), Int128{entries.count} * array_->largest_cell(axis))) /
             static_cast<double>(array_->shape()[axis]);
  }
  return share;
}

int64_t TiledSource::largest_band() const {
  return std::min(largest_cell(band_axis_), blocks_.frame()[band_axis_]) * strides_[band_axis_];
}

int64_t TiledSource::start_of_band(int64_t offset) const {
  if (offset >= blocks_.count() * block_bytes()) return offset;
  const int64_t stride = strides_[band_axis_];
  const Range block = blocks_.box_of(offset / block_bytes())[band_axis_];
  const int64_t entry = block.begin + offset / stride % blocks_.frame()[band_axis_];
  const int64_t into = entry < block.end ? entry - cell_around(band_axis_, entry).begin : 0;
  return round_down(offset, stride) - into * stride;
}

int64_t TiledSource::period() const {
  const size_t axis = band_axis_;
  const int64_t depth = largest_cell(axis);
  const int64_t extent = blocks_.frame()[axis];
  const int64_t size = array_->largest_cell(axis);
  const Stride& entries = slice_[axis];
  const Range first = entries.within(Range{entries.first, entries.first + 1}.rounded_out(size));
  const bool are_alike =
      depth == 1 || (array_->is_even(axis) && size % entries.step == 0 && first.size() == depth);
  // Only the very last band may be short.
  const bool is_last = blocks_.count() == 1 && extent * strides_[axis] == block_bytes();
  const bool starts_evenly = std::ranges::all_of(blocks_.edges()[axis], [&](int64_t edge) {
    return edge % depth == 0 || edge == entries.count;
  });
  return strides_[axis] *
         (are_alike && starts_evenly && (extent % depth == 0 || is_last) ? depth : extent);
}

// A range of a block's items is a few boxes: the largest that starts at each one's end.
void TiledSource::add_block(int64_t block, Range bytes, u8* to, Filling& filling) const {
  const std::vector<Range> place = blocks_.box_of(block);
  const Shape& frame = blocks_.frame();
  for (int64_t at = bytes.begin; at < bytes.end;) {
    size_t cut = 0;
    while (at % strides_[cut] != 0 || at + strides_[cut] > bytes.end) ++cut;
    const int64_t count =
        std::min((bytes.end - at) / strides_[cut], frame[cut] - at / strides_[cut] % frame[cut]);
    TiledArray::Box box{{}, to + (at - bytes.begin)};
    int64_t filled = array_->item_bytes();
    for (size_t axis = 0; axis < frame.size(); ++axis) {
      const int64_t first = place[axis].begin + at / strides_[axis] % frame[axis];
      const int64_t wanted = axis < cut ? 1 : axis == cut ? count : frame[axis];
      const int64_t held = std::clamp<int64_t>(place[axis].end - first, 0, wanted);
      box.entries.push_back(slice_[axis].of({first, 1, held}));
      filled *= held;
    }
    if (filled < count * strides_[cut]) filling.zeros.emplace_back(box.to, count * strides_[cut]);
    if (filled > 0) filling.boxes.push_back(std::move(box));
    at += count * strides_[cut];
  }
}

void TiledSource::add_range(int64_t offset, Bytes to, Filling& filling) const {
  const int64_t end = offset + std::ssize(to);
  const int64_t size = block_bytes();
  for (int64_t start = round_down(offset, size); start < end; start += size) {
    const Range own = Range{offset - start, end - start}.clamped(size);
    add_block(start / size, own, &to[start + own.begin - offset], filling);
  }
}

void TiledSource::read(int64_t offset, Bytes to) {
  const Range wanted{offset, offset + std::ssize(to)};
  if (wanted.empty()) return;
  // The bytes may be read as a narrower type than the array's.
  if (const Range whole = wanted.rounded_out(array_->item_bytes()); whole.size() > wanted.size()) {
    std::vector<u8> items(whole.size());
    read(whole.begin, items);
    std::copy_n(&items[offset - whole.begin], to.size(), to.begin());
    return;
  }
  Filling filling;
  add_range(offset, to, filling);
  for (const Bytes padded : filling.zeros) std::ranges::fill(padded, 0);
  array_->read(copies_for(filling));
}

}  // namespace flowrun
