#include "kernels/permute/tile_step.hpp"

#include "kernels/permute/swap.hpp"
#include "runtime/base/parallel.hpp"

namespace flowrun {
namespace {

class TileStep final : public Step {
 public:
  TileStep(Builder& graph, const Stream& in, const Tile& tile)
      : tile_{tile}, element_bytes_{bytes_of(in.dtype(), 1)} {
    granule = tile.columns * tile.width;
    inputs = {graph.input(in, Reach::blocks(granule, tile_elements()))};
    if (granule * element_bytes_ > 8 * MiB) chunking = LargeTiles{kTilesInFlight};
    hints.cost = 8;
  }

  Kernel cpu_kernel(int64_t) const override {
    return [this](const Launch& launch) {
      for (int64_t first = launch.out.begin; first < launch.out.end; first += granule)
        swap_tile(launch.in[0], launch.out, first);
    };
  }

  // The GPU's cache makes these scattered loads many times faster than the bus that feeds them.
  std::string cuda_source() const override {
    const int64_t word = element_bytes_ == 16 ? 8 : std::min<int64_t>(element_bytes_, 4);
    const int64_t words = element_bytes_ / word;
    return fmt::format(R"(
FLOWRUN_KERNEL(swap_tiles, 1) {{
  using Word = u{};
  constexpr i64 kWords = {}, kRows = {}, kColumns = {}, kItem = {}, kWidth = {};
  const Buffer in = call.in[0];
  const i64 first = call.out.begin * kWords;
  for (i64 i = first + thread_number(); i < call.out.end * kWords; i += thread_count()) {{
    const i64 column = i / kWidth, row = column / kColumns * kRows + i % kWidth / kItem;
    const i64 from = (row * kColumns + column % kColumns) * kItem + i % kWidth % kItem;
    if (from >= in.end * kWords) continue;
    reinterpret_cast<Word*>(call.out.data)[i - first] =
        reinterpret_cast<const Word*>(in.data)[from - in.begin * kWords];
  }}
}}
)",
                       8 * word, words, tile_.rows, tile_.columns, tile_.item * words,
                       tile_.width * words);
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return module.per_element("swap_tiles");
  }

 private:
  int64_t tile_elements() const { return tile_.rows * tile_.columns * tile_.item; }

  void swap_tile(const Buffer& in, const Buffer& out, int64_t first) const {
    const int64_t start = first / granule * tile_elements();
    const int64_t item = tile_.item * element_bytes_;
    const int64_t rows =
        std::min(tile_.width / tile_.item, (in.end - start) / (tile_.columns * tile_.item));
    const int64_t columns = std::min(tile_.columns, (out.end - first) / tile_.width);
    const int64_t from_pitch = tile_.columns * item;
    const int64_t to_pitch = tile_.width * element_bytes_;
    const u8* from = in.data + (start - in.begin) * element_bytes_;
    u8* to = out.data + (first - out.begin) * element_bytes_;
    const auto swap = [&](Range down, Range across) {
      swap_rows_and_columns({from + down.begin * from_pitch + across.begin * item, from_pitch,
                             to + across.begin * to_pitch + down.begin * item, to_pitch,
                             down.size(), across.size(), item});
    };
    // Threads share out the longer side.
    const int64_t side = std::max(rows, columns);
    const int64_t share =
        is<LargeTiles>() ? round_up(ceil_div(side, 64), item < 64 ? 128 : 1) : side;
    in_parallel(side, share, [&](Range part) {
      rows > columns ? swap(part, {0, columns}) : swap({0, rows}, part);
    });
    for (int64_t c = 0; c < columns && to_pitch % item != 0; ++c)
      std::copy_n(from + rows * from_pitch + c * item, to_pitch % item,
                  to + c * to_pitch + rows * item);
  }

  Tile tile_;
  int64_t element_bytes_;
};

}  // namespace

Stream swapped_tiles(Builder& graph, const Stream& in, const Tile& tile, const Shape& frame,
                     int length) {
  Stream out = graph.step(std::make_shared<TileStep>(graph, in, tile), {in.dtype(), frame, length});
  out.value.take_kind_of(in.value);
  return out;
}

}  // namespace flowrun
