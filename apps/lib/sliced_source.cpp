#include "apps/lib/sliced_source.hpp"

#include "kernels/common/allowance.hpp"
#include "kernels/common/tiled.hpp"
#include "runtime/io/table_source.hpp"

namespace flowrun {
namespace {

// Small chunks are joined, last axis first, until a box outweighs the call that loads it.
Tiling tiling_of(const Slices& slices, Allowance allowance) {
  const Shape& shape = slices.shape;
  Tiling tiling{shape, slices.chunks.empty() ? Shape(shape.size(), 1) : slices.chunks,
                bytes_of(dtype_named(slices.dtype), 1)};
  Shape& box = tiling.tile;
  if (shape.empty() || box.size() != shape.size() || std::ranges::min(box) < 1)
    throw InputError{"an array that is read in slices needs an axis, and chunks of its rank"};
  for (size_t k = 0; k < shape.size(); ++k) box[k] = std::clamp<int64_t>(shape[k], 1, box[k]);
  const int64_t wanted = std::clamp(allowance.memory / 32, 16 * KiB, 4 * MiB);
  for (size_t k = shape.size(); k-- > 0;) {
    const int64_t joined = box[k] * std::max<int64_t>(1, wanted / tiling.tile_bytes());
    box[k] = std::clamp<int64_t>(shape[k], 1, joined);
    if (box[k] < shape[k]) break;
  }
  return tiling;
}

void load_box(const Slices& slices, const Tiling& tiling, int64_t tile, Bytes to) {
  const Shape origin = tiling.origin_of(tile);
  Array box{to.data(), slices.dtype, tiling.extent_at(origin)};
  for (size_t k = 0; k < origin.size(); ++k)
    box.strides.push_back(elements(std::span{tiling.tile}.subspan(k + 1)));
  slices.load(origin, box);
}

}  // namespace

Stream sliced_stream(const Node& node, const Slices& slices, DType dtype, int length) {
  const Allowance allowance = allowance_in(node);
  const Tiling tiling = tiling_of(slices, allowance);
  if (elements(tiling.shape) == 0)
    return node.graph.source(std::make_shared<TableSource>(std::vector<u8>{}), {dtype, {}, length});
  const std::shared_ptr<TiledArray>& array = node.once([&] {
    const auto stored = std::make_shared<StoredArray>(
        StoredArray{.grid = tiling, .make = std::bind_front(load_box, slices, tiling)});
    return std::make_shared<TiledArray>(std::vector{StoredPart{stored}}, tiling.item_bytes,
                                        allowance);
  });
  node.graph.reserve_host(array->memory());
  return read_tiles(node.graph, TiledSource{array}, {dtype, {}, length}, false);
}

}  // namespace flowrun
