#include "runtime/io/formats/hdf5/virtual.hpp"

#include <array>
#include <map>

namespace flowrun::hdf5 {
namespace {

// The runs of frames that a selection takes, if it takes nothing but whole frames.
std::optional<std::vector<Range>> frames_in(const Id& selection, const Shape& shape) {
  const H5S_sel_type kind = FLOWRUN_H5(Sget_select_type)(selection);
  if (kind == H5S_SEL_ALL) return std::vector<Range>{{0, shape[0]}};
  if (kind != H5S_SEL_HYPERSLABS || FLOWRUN_H5(Sis_regular_hyperslab)(selection) <= 0 ||
      FLOWRUN_H5(Sget_simple_extent_ndims)(selection) != std::ssize(shape))
    return std::nullopt;
  std::array<std::array<hsize_t, H5S_MAX_RANK>, 4> slab{};
  auto& [start, stride, count, block] = slab;
  checked(FLOWRUN_H5(Sget_regular_hyperslab)(selection, start.data(), stride.data(), count.data(),
                                             block.data()));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto size = static_cast<hsize_t>(shape[axis]);
    if (count[axis] == 0 || std::max({start[axis], count[axis], block[axis]}) > size) return {};
    if (count[axis] == 1) stride[axis] = block[axis];
    const Int128 end = start[axis] + Int128{count[axis] - 1} * stride[axis] + block[axis];
    if (end > size || (axis > 0 && Int128{count[axis]} * block[axis] != size)) return {};
  }
  if (stride[0] == block[0]) block[0] *= std::exchange(count[0], 1);
  std::vector<Range> runs;
  for (hsize_t k = 0; k < count[0]; ++k) {
    const auto first = static_cast<int64_t>(start[0] + k * stride[0]);
    runs.push_back({first, first + static_cast<int64_t>(block[0])});
  }
  return runs;
}

int64_t frames_of(std::span<const Range> runs) {
  int64_t count = 0;
  for (const Range run : runs) count += run.size();
  return count;
}

// Frames of one source, which is either `flat` in its file or tiled.
struct Piece {
  StoredPart tiled;
  std::optional<FileSource::Part> flat{};
};
using Pieces = std::multimap<int64_t, Piece>;  // by their first frame in the virtual dataset

bool add_mapping(const Dataset& dataset, size_t k, Pieces& pieces) {
  const auto to =
      frames_in(Id{FLOWRUN_H5(Pget_virtual_vspace)(dataset.creation, k)}, dataset.shape);
  const hid_t taken = to ? FLOWRUN_H5(Pget_virtual_srcspace)(dataset.creation, k) : -1;
  if (taken < 0) return false;
  const Id selection{taken};
  const std::optional<Target> target = source_of_mapping(dataset.path, dataset.creation, k, 0);
  if (!target || FLOWRUN_H5(Tequal)(Id{FLOWRUN_H5(Dget_type)(target->object)}, dataset.type) <= 0)
    return false;
  const Dataset source{target->holder, target->name};
  if (source.shape.empty() || elements(source.shape) == 0) return false;
  std::optional<std::vector<Range>> from = frames_in(selection, source.shape);
  const Shape frame{dataset.shape.begin() + 1, dataset.shape.end()};
  const bool is_one_frame = source.shape == frame;
  if (!from || (is_one_frame ? frames_of(*from) != source.shape[0]
                             : source.shape != concat({source.shape[0]}, frame)))
    return false;
  if (is_one_frame) from = std::vector<Range>{{0, 1}};
  if (frames_of(*from) != frames_of(*to)) return false;

  const std::optional<FileSource::Part> flat = source.part();
  const StoredArray array =
      flat ? in_slabs({*flat}, source.shape, source.element.bytes()) : source.stored(false);
  const Piece whole{
      StoredPart{std::make_shared<StoredArray>(is_one_frame ? as_one_frame(array) : array),
                 source.path},
      flat};
  // Single frames from deeper chunks would each decode theirs again.
  if (!flat && whole.tiled.array->grid.tile[0] > 1 && to->size() + from->size() > 2) return false;
  auto run = from->begin();
  for (Range place : *to) {
    while (!place.empty()) {
      const int64_t count = std::min(place.size(), run->size());
      pieces.emplace(place.begin, whole)->second.tiled.frames = {run->begin, run->begin + count};
      place.begin += count;
      if ((run->begin += count) == run->end) ++run;
    }
  }
  return true;
}

}  // namespace

bool locate_sources(const Dataset& dataset, FoundArray& found) {
  if (dataset.layout != H5D_VIRTUAL || dataset.shape.empty() || !dataset.element.is_plain)
    return false;
  size_t count = 0;
  checked(FLOWRUN_H5(Pget_virtual_count)(dataset.creation, &count));
  Pieces pieces;
  for (size_t k = 0; k < count; ++k) {
    if (!add_mapping(dataset, k, pieces)) return false;
  }
  const auto absent =
      std::make_shared<StoredArray>(StoredArray{.grid = dataset.tiling(),
                                                .where = [](int64_t) { return std::nullopt; },
                                                .fill = dataset.fill(),
                                                .is_chunked = false});
  const int64_t frame_bytes = elements(dataset.shape) / dataset.shape[0] * dataset.element.bytes();
  std::vector<StoredPart> tiled;
  std::vector<FileSource::Part> flat;
  int64_t end = 0;
  const auto fill_until = [&](int64_t frame) {
    if (end < frame) tiled.emplace_back(absent).frames = {end, frame};
  };
  for (const auto& [first, piece] : pieces) {
    if (first < end) return false;
    fill_until(first);
    const Range frames = tiled.emplace_back(piece.tiled).frames;
    if (piece.flat) {
      flat.push_back({piece.flat->path, piece.flat->offset + frames.begin * frame_bytes,
                      frames.size() * frame_bytes});
    }
    end = first + frames.size();
  }
  fill_until(dataset.shape[0]);
  if (flat.size() == tiled.size()) {
    found.parts = std::move(flat);
  } else {
    found.joined = std::move(tiled);
  }
  return true;
}

}  // namespace flowrun::hdf5
