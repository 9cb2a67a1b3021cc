#include "kernels/matmul/tiled.hpp"

#include <tbb/task_arena.h>

#include "kernels/common/room.hpp"
#include "kernels/matmul/gemm_step.hpp"
#include "kernels/matmul/mapped.hpp"
#include "kernels/matmul/tiling.hpp"
#include "runtime/base/parallel.hpp"

namespace flowrun {
namespace {

using Run = GatheredSource::Run;

// A sequence of equal blocks of a matrix. What lies past its edges is padding.
struct Blocks {
  struct Position {
    int64_t down, across;  // in blocks
  };

  int64_t rows, columns;
  std::function<int64_t()> all_rows;
  int64_t all_columns;
  std::function<Position(int64_t block)> position;

  GatheredSource::Runs runs(DType dtype) const {
    return [*this, size = bytes_of(dtype, 1)](int64_t offset) {
      const int64_t pitch = columns * size;
      const int64_t line = offset / pitch;
      const int64_t within = offset % pitch;
      const auto [down, across] = position(line / rows);
      const int64_t row = down * rows + line % rows;
      const int64_t rest = std::min(rows - line % rows, all_rows() - row);
      const int64_t width = std::min(columns, all_columns - across * columns) * size;
      if (rest <= 0 || within >= width) return Run{Run::kZeros, pitch - within};
      return Run{row * all_columns * size + across * pitch + within,
                 (columns == all_columns ? rest : 1) * width - within};
    };
  }
};

// They cross the bus as they are stored.
Stream gathered(Builder& graph, const Stream& matrix, const Blocks& blocks, int length) {
  const Stream whole = gatherable(graph, matrix);
  return graph.gather(whole, blocks.runs(graph.origin(whole).dtype), {blocks.rows, blocks.columns},
                      length);
}

std::function<int64_t()> rows_of(Builder& graph, const Stream& a) {
  return graph.lengths().eventual(
      graph.lengths().scaled(a.length, a.frame_size() / a.frame.back()));
}

class TileStep final : public GemmStep {
 public:
  TileStep(Builder& graph, Arithmetic arithmetic, const Tiling& tiling, int64_t k, const Stream& a,
           const Stream& b)
      : GemmStep{arithmetic}, tiling_{tiling} {
    granule = tiling.rows * tiling.columns;
    chunking = LargeTiles{Tiling::kTilesInFlight, ceil_div(k, tiling.depth)};
    hints.cost = static_cast<double>(k) * arithmetic.cost();
    inputs = {graph.input(as_factor(graph, a, arithmetic),
                          tiling.keeps_a ? Reach::whole(rounds() * a.frame_size())
                                         : Reach::blocks(granule, a.frame_size())),
              graph.input(as_factor(graph, b, arithmetic), Reach::blocks(granule, b.frame_size()))};
  }

  int64_t workspace(int64_t capacity, Place place) const override {
    return std::min(GemmStep::workspace(capacity, place), round_down(granule / 32, 256));
  }

  // Each core takes a block of the tile, as square as can be.
  Kernel cpu_kernel(int64_t) const override {
    return [this, gemm = openblas_gemm(arithmetic_)](const Launch& launch) {
      constexpr int64_t kLeastWork = 1 << 22;
      const Product whole = product_of(launch);
      const int64_t share =
          std::max(granule / tbb::this_task_arena::max_concurrency(), kLeastWork / whole.k);
      int64_t rows = whole.m;
      int64_t columns = whole.n;
      while (rows * columns > share) {
        int64_t& longer = rows > columns ? rows : columns;
        longer = ceil_div(longer, 2);
      }
      const int64_t across = ceil_div(whole.n, columns);
      in_parallel(ceil_div(whole.m, rows) * across, 1, [&](Range block) {
        const int64_t row = block.begin / across * rows;
        const int64_t column = block.begin % across * columns;
        Product part = whole;
        part.m = std::min(rows, whole.m - row);
        part.n = std::min(columns, whole.n - column);
        part.pitch = whole.n;
        part.a += bytes_of(arithmetic_.dtype, row * whole.k);
        part.b += bytes_of(arithmetic_.dtype, column);
        part.c += bytes_of(arithmetic_.sums(), row * whole.n + column);
        gemm(part, nullptr, nullptr);
      });
    };
  }

 private:
  Product product_of(const Launch& launch) const {
    const auto [rows, depth, columns, keeps_a] = tiling_;
    const int64_t round = launch.in[1].begin / (depth * columns) % rounds();
    const u8* a =
        launch.in[0].data + (keeps_a ? bytes_of(arithmetic_.dtype, round * rows * depth) : 0);
    return {rows, depth, columns, a, launch.in[1].data, launch.out.data, round > 0};
  }

  void multiply(const Gemm& gemm, const Launch& launch) const override {
    gemm(product_of(launch), launch.work, launch.stream);
  }

  Tiling tiling_;
};

// A disk is slow to give short runs, and to give them again, so a factor that isn't cached is first
// read into memory if there is room.
Stream within_reach(Builder& graph, const Stream& in) {
  const int64_t bytes = bytes_of(in.dtype(), graph.lengths().guess(in.length) * in.frame_size());
  return graph.is_on_disk(in) && bytes <= graph.site().grain.room.host / 4 ? graph.spill(in) : in;
}

TilingProblem problem_of(Builder& graph, Arithmetic arithmetic, const Stream& a, const Stream& b) {
  const bool on_gpu = graph.site().place == Place::cuda;
  const int64_t size = bytes_of(arithmetic.dtype, 1);
  const auto stored = [&](const Stream& in) {
    return bytes_of(graph.is_seekable(in) ? graph.origin(in).dtype : in.dtype(), 1);
  };
  // A GPU has two buffers for what it reads, which it fills in turn.
  const auto held = [&](const Stream& in) {
    return bytes_to_use(graph, in, arithmetic.dtype) + (on_gpu ? stored(in) : 0);
  };
  const auto slowness = [&](const Stream& in) { return graph.is_on_disk(in) ? 16.0 : 1.0; };
  const auto reading = [&](const Stream& in) {
    return static_cast<double>(stored(in)) * slowness(in);
  };
  const int64_t k = a.frame.back();
  const int64_t m = std::max<int64_t>(1, graph.lengths().guess(a.length) * (a.frame_size() / k));
  const bool could_stay =
      graph.lengths().known(a.length) && bytes_to_use(graph, a, arithmetic.dtype) == size;
  return {.m = m,
          .k = k,
          .n = b.frame_size(),
          .room = room_for_tiles(graph.site(), 0.25),
          .sharers = graph.site().grain.sharers,
          .a_bytes = held(a),
          .b_bytes = held(b),
          .tile_bytes = bytes_of(arithmetic.sums(), 1) + (arithmetic.is_half() ? size : 0),
          .a_read = reading(a),
          .b_read = reading(b),
          .a_run = cost_of_a_run(graph, a) * slowness(a),
          .b_run = cost_of_a_run(graph, b) * slowness(b),
          .arithmetic = arithmetic.cost() * (!on_gpu                                   ? 0.1
                                             : arithmetic.tf32 || arithmetic.is_half() ? 5e-4
                                                                                       : 4e-3),
          .overlaps = on_gpu,
          .whole_a_bytes = could_stay ? std::optional{m * k * size} : std::nullopt,
          // Past these, arithmetic hides all reading, and a tile only gets slower to finish.
          .largest_tile = on_gpu ? 1 << 28 : 1 << 25};
}

}  // namespace

Stream tiled_product(Builder& graph, Arithmetic arithmetic, const Stream& given_a,
                     const Stream& given_b, const Shape& frame) {
  const Stream a = within_reach(graph, given_a);
  const Stream b = within_reach(graph, given_b);
  const TilingProblem problem = problem_of(graph, arithmetic, a, b);
  const Tiling tiling = choose_tiling(problem);
  const auto [rows, depth, columns, keeps_a] = tiling;
  const int64_t rounds = ceil_div(problem.k, depth);
  const int64_t across = ceil_div(problem.n, columns);
  Lengths& lengths = graph.lengths();
  const int tiles =
      lengths.scaled(lengths.scaled(a.length, a.frame_size() / problem.k, rows), across);

  using Position = Blocks::Position;
  const Blocks of_a{rows, depth, rows_of(graph, a), problem.k, [=](int64_t panel) {
                      return Position{panel / rounds / across, panel % rounds};
                    }};
  const Blocks of_b{
      depth, columns, [k = problem.k] { return k; }, problem.n,
      [=](int64_t panel) { return Position{panel % rounds, panel / rounds % across}; }};
  const Blocks of_result{rows, columns, of_a.all_rows, problem.n,
                         [=](int64_t tile) { return Position{tile / across, tile % across}; }};
  const Stream left = gathered(graph, a, of_a, keeps_a ? lengths.fixed(rounds) : tiles);
  const Stream right = gathered(graph, b, of_b, tiles);
  const Stream sums =
      graph.step(std::make_shared<TileStep>(graph, arithmetic, tiling, problem.k, left, right),
                 {arithmetic.sums(), {rows, columns}, tiles});
  return graph.scatter(as_factor(graph, sums, arithmetic), of_result.runs(arithmetic.dtype), frame,
                       a.length);
}

Stream partial_products(Builder& graph, Arithmetic arithmetic, const Stream& a, const Stream& b,
                        const Product& size) {
  const int64_t k = a.frame.back();
  const int slices = graph.lengths().fixed(ceil_div(k, size.k));
  const auto [m, depth, n] = std::array{size.m, size.k, size.n};
  const Stream left = gathered(
      graph, a,
      {m, depth, rows_of(graph, a), k, [](int64_t slice) { return Blocks::Position{0, slice}; }},
      slices);
  const Stream right = gathered(
      graph, b,
      {depth, n, [k] { return k; }, n, [](int64_t slice) { return Blocks::Position{slice, 0}; }},
      slices);
  // Behind a ring, a fold can take many at a time without holding as many slices.
  const StreamType type{arithmetic.sums(), {m, n}, slices};
  return graph.through_host(
      mapped_products(graph, arithmetic, size, {left, false}, {right, false}, type), nullptr, type);
}

}  // namespace flowrun
