#include "apps/lib/sliced_source.hpp"

#include "kernels/common/allowance.hpp"
#include "runtime/base/stop.hpp"
#include "runtime/io/tiled_source.hpp"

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

void load_box(const Slices& slices, const Tiling& tiling, const Shape& origin, Bytes to) {
  throw_if_stopping();
  Array box{to.data(), slices.dtype, tiling.tile};
  for (size_t k = 0; k < origin.size(); ++k) {
    box.shape[k] = std::min(box.shape[k], tiling.shape[k] - origin[k]);
    box.strides.push_back(elements(std::span{tiling.tile}.subspan(k + 1)));
  }
  slices.load(origin, box);
}

}  // namespace

std::shared_ptr<Source> sliced_source(const Node& node, const Slices& slices) {
  const Allowance allowance = allowance_in(node);
  const Tiling tiling = tiling_of(slices, allowance);
  const TiledSource::Room room = TiledSource::room_for(tiling, allowance);
  node.graph.reserve_host(room.bytes);
  return std::make_shared<TiledSource>(tiling, room, std::bind_front(load_box, slices, tiling));
}

}  // namespace flowrun
