// A group that fits is held whole. A stack of large frames is read in tiles of columns that do, or
// transposed if those would be too narrow. Few long columns, labelled rows and streams of unknown
// length are counted in a few passes.
#include "kernels/reduce/median.hpp"

#include "embedded/median.hpp"
#include "embedded/monoids.hpp"
#include "embedded/order.hpp"
#include "kernels/common/columns.hpp"
#include "kernels/common/views.hpp"
#include "kernels/fold/fold_parts.hpp"
#include "kernels/permute/permute.hpp"
#include "kernels/reduce/median_parts.hpp"

namespace flowrun {
namespace {

class MiddlesStep final : public Step {
 public:
  MiddlesStep(Builder& graph, const Stream& in, const monoid::Pieces& pieces, bool skip_nan)
      : call_{in.dtype(), pieces, skip_nan} {
    if (pieces.piece_rows > INT32_MAX)
      throw InputError{"a median of runs takes at most 2^31 values"};
    granule = 2 * pieces.columns;
    measured = in.length;
    inputs = {graph.input(
        in, Reach::blocks(granule * pieces.per_period(), times(pieces.period, pieces.columns)))};
    const int bits = info(in.dtype()).bits;
    hints.cost = static_cast<double>(pieces.piece_rows) * (3 + bits * bits / 48.0);
  }

  int64_t workspace(int64_t, Place place) const override {
    return place == Place::cpu ? middles_workspace(call_) : 0;
  }

  Kernel cpu_kernel(int64_t) const override {
    return [this](const Launch& launch) { middles_on_cpu(call_, launch); };
  }

  std::string cuda_source() const override {
    return embedded::monoids + order_source(call_.dtype) + pieces_source(call_.pieces) +
           fmt::format("constexpr int kTeam = {};\nconstexpr bool kSkipsNan = {};\n", team(),
                       call_.skip_nan) +
           embedded::median;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, middles = module.function("middles")](const Launch& launch) {
      middles(launch, (launch.out.end - launch.out.begin) / 2 * (team() > 0 ? team() : 256));
    };
  }

 private:
  int team() const {
    const int64_t rows = call_.pieces.piece_rows;
    return rows >= 8192 ? 0 : rows >= (call_.pieces.columns < 32 ? 64 : 1024) ? 32 : 1;
  }

  MiddlesCall call_;
};

Stream middles_of_runs(Builder& graph, const Stream& in, const Grouping& grouping, bool skip_nan) {
  const int64_t group = grouping.group;
  const monoid::Pieces pieces{grouping.columns, in.frame_size() / grouping.columns,
                              grouping.period % group != 0 ? grouping.period : group, group, group};
  return graph.step(
      std::make_shared<MiddlesStep>(graph, in, pieces, skip_nan),
      {in.dtype(), {grouping.columns, 2}, count_pieces(graph.lengths(), in.length, pieces)});
}

Stream middles_of(Builder& graph, const Stream& in, const Grouping& grouping, bool skip_nan) {
  if (grouping.group > 0) return middles_of_runs(graph, in, grouping, skip_nan);
  const int64_t columns = grouping.columns;
  const int64_t rows = graph.lengths().known(in.length).value_or(0) * in.frame_size() / columns;
  if (rows == 0 || grouping.labels) return middles_by_counting(graph, in, grouping, skip_nan);
  constexpr int64_t kAmpleRunBytes = 64 * KiB;
  const int64_t width = tile_width(graph, in.dtype(), rows, columns, kAmpleRunBytes);
  if (width == 0 && (counts_quickly(graph, in, columns) || rows > graph.site().grain.most))
    return middles_by_counting(graph, in, grouping, skip_nan);
  if (width == 0) {
    const Stream turned =
        permuted(graph, reshaped(in, {columns}, graph.lengths().fixed(rows)), {1, 0});
    return reshaped(middles_of_runs(graph, turned, {1, rows}, skip_nan), {columns, 2},
                    graph.lengths().fixed(1));
  }
  if (width == columns) return middles_of_runs(graph, in, {columns, rows}, skip_nan);
  const Stream tiles = in_tiles(graph, in, {rows, columns, width});
  return truncated(middles_of_runs(graph, tiles, {width, rows}, skip_nan), {columns, 2},
                   graph.lengths().fixed(1));
}

}  // namespace

std::string order_source(DType dtype) {
  return visit_order(dtype, []<class Word>(Order<Word> order) {
    return embedded::order +
           fmt::format("using Word = u{};\nconstexpr Order<Word> kOrder{{{{{}UL, {}UL}}}};\n",
                       order.kBits, order.coding.flip, order.coding.infinity);
  });
}

Stream median(Builder& graph, const Stream& in, const Grouping& grouping, bool skip_nan) {
  const bool is_half = is_inexact(in.dtype()) && info(in.dtype()).bits == 16;
  const Stream middles =
      middles_of(graph, is_half ? in.with(to_float(in.value)) : in, grouping, skip_nan);
  const auto entry = [&](int64_t k) {
    const Access view{{{0, middles.frame[1]}}, k};
    const int length = graph.lengths().scaled(middles.length, middles.frame[0]);
    return graph.view(middles, view, length).value.re;
  };
  const Expr low = cast(entry(0), Reg::f64);
  const Expr high = cast(entry(1), Reg::f64);
  const Expr half = real(0.5, Reg::f64);
  Expr middle = where(equal(low, high), low, low * half + high * half);
  if (middles.frame[1] == 3) middle = where(cast(entry(2), Reg::b8), real(NAN, Reg::f64), middle);
  return {Number::inexact(cast(middle, in.value.precision)), {middles.frame[0]}, middles.length};
}

}  // namespace flowrun
