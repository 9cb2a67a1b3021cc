#include "kernels/write/encode_step.hpp"

#include <atomic>

#include "kernels/write/blocks.hpp"
#include "runtime/base/parallel.hpp"
#include "runtime/base/stop.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

// Copies a box between the starts of two arrays in C order.
void copy_box(const u8* from, std::span<const int64_t> from_shape, u8* to,
              std::span<const int64_t> to_shape, std::span<const int64_t> box, int64_t item_bytes) {
  for (; box.size() > 1 && box.back() == from_shape.back() && box.back() == to_shape.back();
       box = box.first(box.size() - 1)) {
    item_bytes *= box.back();
    from_shape = from_shape.first(box.size() - 1);
    to_shape = to_shape.first(box.size() - 1);
  }
  if (box.size() == 1) return static_cast<void>(std::memcpy(to, from, box[0] * item_bytes));
  const int64_t from_pitch = elements(from_shape.subspan(1)) * item_bytes;
  const int64_t to_pitch = elements(to_shape.subspan(1)) * item_bytes;
  for (int64_t k = 0; k < box[0]; ++k, from += from_pitch, to += to_pitch) {
    if (box.size() == 2) {
      std::memcpy(to, from, box[1] * item_bytes);
    } else {
      copy_box(from, from_shape.subspan(1), to, to_shape.subspan(1), box.subspan(1), item_bytes);
    }
  }
}

// Cuts each block into its tiles, and encodes those.
class EncodeStep final : public Step {
 public:
  EncodeStep(Builder& graph, const Stream& in, const OutputArray& array, const Tiling& blocks,
             int threads)
      : tiles_{array.grid},
        blocks_{blocks},
        within_{blocks.tile, tiles_.tile, tiles_.item_bytes},
        codecs_{array.codecs},
        pitch_{array.pitch()} {
    constexpr int64_t kLargeBlock = 16 * MiB;
    constexpr int kLargeBlocksInFlight = 3;
    granule = times(within_.count(), pitch_);
    inputs = {graph.input(in, Reach::blocks(granule, elements(blocks.tile)))};
    // Where there is no room for a block on each thread, the threads share each block.
    const int64_t room = graph.site().grain.room.host;
    const bool is_large = granule > kLargeBlock || 8 * granule > room / threads;
    if (!is_large || within_.count() == 1) return;
    lanes_ = std::clamp<int64_t>(std::min(room / 8 / lane_bytes(), within_.count()), 1, threads);
    chunking =
        LargeTiles{static_cast<int>(std::max<int64_t>(kLargeBlocksInFlight, threads / lanes_))};
  }

  int64_t workspace(int64_t, Place) const override { return lanes_ * lane_bytes(); }

  Kernel cpu_kernel(int64_t) const override {
    return [this](const Launch& launch) {
      std::atomic<int64_t> next = launch.out.begin / pitch_;
      in_parallel(lanes_, 1, [&](Range lane) {
        for (int64_t place = next++; place < launch.out.end / pitch_; place = next++) {
          throw_if_stopping();
          encode_tile(launch, place, launch.work + lane.begin * lane_bytes());
        }
      });
    };
  }

  std::string cuda_source() const override { return ""; }
  Kernel cuda_kernel(const Module&, int64_t) const override {
    throw Error{"tiles are encoded only on the CPU"};
  }

 private:
  // One tile's room is used. The rest stands for what the codecs allocate, and is never touched.
  int64_t lane_bytes() const { return (codecs_.empty() ? 2 : 4) * tiles_.tile_bytes(); }

  void encode_tile(const Launch& launch, int64_t place, u8* work) const {
    const int64_t block = place / within_.count();
    const int64_t start = block * elements(blocks_.tile);
    const Shape inner = within_.origin_of(place % within_.count());
    const Buffer& in = launch.in[0];
    // Where the length wasn't known, only the input's end shows that the last band is short.
    const int64_t rows = (in.end - start) / elements(std::span{blocks_.tile}.subspan(1));
    Shape origin = blocks_.origin_of(block);
    Shape box = tiles_.tile;
    int64_t first = 0;
    for (size_t axis = 0; axis < box.size(); ++axis) {
      origin[axis] += inner[axis];
      box[axis] = std::clamp<int64_t>(tiles_.shape[axis] - origin[axis], 0, box[axis]);
      first = first * blocks_.tile[axis] + inner[axis];
    }
    box[0] = std::clamp<int64_t>(rows - inner[0], 0, box[0]);
    u8* to = launch.out.at<u8>(place * pitch_);
    if (elements(box) == 0) return EncodedTile{}.store_at(to);

    const u8* from = in.data + (start + first - in.begin) * tiles_.item_bytes;
    const auto size = static_cast<size_t>(tiles_.tile_bytes());
    if (box != tiles_.tile) std::memset(work, 0, size);
    if (box != tiles_.tile || blocks_.tile != tiles_.tile) {
      copy_box(from, blocks_.tile, work, tiles_.tile, box, tiles_.item_bytes);
      from = work;
    }
    const std::vector<u8> bytes = encode(codecs_, {from, size});
    if (EncodedTile::pitch_for(std::ssize(bytes)) > pitch_)
      throw Error{"a chunk grew by more than its codec should allow"};
    EncodedTile{tiles_.number_at(origin), origin[0] + box[0], bytes}.store_at(to);
  }

  Tiling tiles_;
  Tiling blocks_;
  Tiling within_;  // the tiles of one block
  std::vector<TileCodec> codecs_;
  int64_t pitch_;
  int64_t lanes_ = 1;  // the tiles that one launch encodes at once
};

}  // namespace

Stream encoded_tiles(Builder& graph, const Stream& rows, const OutputArray& array, int threads) {
  const auto [in, blocks] = blocked(graph, rows, array.grid);
  const auto step = std::make_shared<EncodeStep>(graph, in, array, blocks, threads);
  const int length = graph.lengths().scaled(in.length, in.frame_size(), elements(blocks.tile));
  return graph.step(step, {DType::uint8, {step->granule}, length});
}

}  // namespace flowrun
