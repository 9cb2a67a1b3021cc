// A step counts each piece of the stream, and the host adds the counts up.
#include "embedded/histogram.hpp"

#include <cmath>
#include <cstring>

#include "embedded/bins.hpp"
#include "kernels/common/fusion.hpp"
#include "kernels/fold/fold.hpp"
#include "kernels/fold/monoids.hpp"
#include "kernels/histogram/bins.hpp"
#include "kernels/histogram/find_bins.hpp"
#include "kernels/ops.hpp"
#include "runtime/expr/evaluator.hpp"

namespace flowrun {
namespace {

class HistogramStep final : public Step {
 public:
  HistogramStep(const Stream& in, int64_t bins, int64_t piece, Input range, Reg edges)
      : program_{std::array{in.value.re}},
        piece_{piece},
        frame_size_{in.frame_size()},
        edges_{edges} {
    inputs = through_blocks(program_.inputs, piece, Reach::blocks(bins, 1));
    inputs.push_back(range);
    granule = bins;
    measured = in.length;
    reports = program_.can_overflow();
    hints.cost = (program_.cost() + 12) * static_cast<double>(piece) / static_cast<double>(bins);
  }

  int64_t workspace(int64_t, Place place) const override {
    return place == Place::cpu ? copies() * (granule + 1) * 4 : 0;
  }

  Kernel cpu_kernel(int64_t) const override {
    return [this, program = CpuProgram{program_},
            find = cpu_find_bins(program_.type(0), edges_)](const Launch& launch) {
      Evaluator values{program, launch.in};
      std::array<i32, CpuProgram::kTile> found;
      for (int64_t piece = launch.out.begin / granule; piece < launch.out.end / granule; ++piece) {
        auto* counts = reinterpret_cast<u32*>(launch.work);
        std::fill_n(counts, copies() * (granule + 1), 0);
        const int64_t end = std::min((piece + 1) * piece_, launch.frames * frame_size_);
        for (int64_t first = piece * piece_; first < end; first += CpuProgram::kTile) {
          const int count = static_cast<int>(std::min<int64_t>(CpuProgram::kTile, end - first));
          values.run(first, count);
          find(found.data(), values.result(0), count, launch.in.back().at<f64>(0),
               static_cast<i32>(granule));
          tally(std::span{found}.first(count), counts);
        }
        u32* out = launch.out.at<u32>(piece * granule);
        std::copy_n(counts, granule, out);
        for (int64_t copy = 1; copy < copies(); ++copy) {
          std::transform(out, out + granule, counts + copy * (granule + 1), out, std::plus{});
        }
      }
      if (values.overflow() != 0) launch.status->overflow = values.overflow();
    };
  }

  std::string cuda_source() const override {
    return embedded::bins + program_.cuda_function() +
           fmt::format(
               "using Value = {};\nusing Edge = {};\nconstexpr int kBins = {}, kInputs = {};\n"
               "constexpr i64 kPiece = {}, kTile = {}, kFrameSize = {};\n",
               name_of(program_.type(0)), name_of(edges_), granule, inputs.size(), piece_,
               kCudaTile, frame_size_) +
           embedded::histogram;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, clear = module.function("clear"),
            count = module.function("count", program_.scalars)](const Launch& launch) {
      const int64_t size = launch.out.end - launch.out.begin;
      clear(launch, size);
      count(launch, size / granule * ceil_div(piece_, kCudaTile) * 256);
    };
  }

 private:
  static constexpr int64_t kCudaTile = 8192;
  static constexpr size_t kCopies = 4;

  // Neighbours count into separate copies, so a run of like values doesn't wait on one counter.
  int64_t copies() const { return granule <= 2048 ? kCopies : 1; }

  void tally(std::span<const i32> found, u32* counts) const {
    const size_t stride = copies() > 1 ? granule + 1 : 0;
    size_t k = 0;
    for (; k + kCopies <= found.size(); k += kCopies) {
      for (size_t copy = 0; copy < kCopies; ++copy) ++counts[copy * stride + found[k + copy]];
    }
    for (; k < found.size(); ++k) ++counts[found[k]];
  }

  Program program_;
  int64_t piece_;
  int64_t frame_size_;
  Reg edges_;
};

class CountAdder final : public SerialHostStage {
 public:
  explicit CountAdder(int64_t bins) : bins_{bins} {}

  bool can_resume() const override { return true; }
  void archive(Archive& archive) override { archive(totals_); }
  bool rewind() override {
    totals_.clear();
    return true;
  }

  void put(ConstBytes from, Store&) override {
    totals_.resize(bins_);
    const auto* counts = reinterpret_cast<const u32*>(from.data());
    for (size_t first = 0; first < from.size() / sizeof(u32); first += bins_) {
      std::transform(totals_.begin(), totals_.end(), counts + first, totals_.begin(), std::plus{});
    }
  }

  void end(Store& to) override {
    totals_.resize(bins_);
    to.append({reinterpret_cast<const u8*>(totals_.data()), totals_.size() * sizeof(i64)});
  }

 private:
  int64_t bins_;
  std::vector<i64> totals_;
};

using Ends = std::array<f64, 2>;

// Whether every bin has edges of its own in the values' type.
template <class T, class Edge>
bool has_distinct_edges(const Ends& range, i32 bins) {
  const Bins<T, Edge> edges{range.data(), bins};
  for (i32 k = 0; k < bins; ++k) {
    const T next = k + 1 == bins ? edges.high : edges.edge(static_cast<T>(k + 1));
    if (!(edges.edge(static_cast<T>(k)) < next)) return false;
  }
  return true;
}

// As in NumPy, equal values lie in the middle of a range of one. That is widened for values so
// large that it has no bins.
template <class T>
Ends checked_range(f64 low, f64 high, i32 bins) {
  if (!std::isfinite(high - low) || low > high) {
    throw InputError{
        fmt::format("a histogram's range must be finite and increasing, not [{}, {}]", low, high)};
  }
  Ends range{low, high};
  if (low == high) {
    range = {low - 0.5, high + 0.5};
    const f64 half = std::ldexp(bins, std::ilogb(std::max(1.0, std::abs(low))) + 2) *
                     std::numeric_limits<T>::epsilon();
    if (!has_distinct_edges<T, T>(range, bins)) range = {low - half, high + half};
  }
  if (has_distinct_edges<T, T>(range, bins)) return range;
  throw InputError{fmt::format(
      "a histogram's range, [{}, {}], can't be cut into {} bins of float{}; subtract an offset "
      "first, or take fewer bins",
      low, high, bins, 8 * sizeof(T))};
}

// From the record of `stats`, whose extremes are of the given type.
class RangeFinder final : public SerialHostStage {
 public:
  RangeFinder(Reg extremes, Reg values, i32 bins)
      : extremes_{extremes}, values_{values}, bins_{bins} {}

  bool can_resume() const override { return true; }
  void archive(Archive& archive) override { archive(record_); }
  bool rewind() override {
    record_.clear();
    return true;
  }

  void put(ConstBytes from, Store&) override {
    record_.insert(record_.end(), from.begin(), from.end());
  }

  void end(Store& to) override {
    const Ends range = extremes_ == Reg::i64   ? found<i64>()
                       : extremes_ == Reg::u64 ? found<u64>()
                                               : found<f64>();
    to.append({reinterpret_cast<const u8*>(range.data()), sizeof range});
  }

 private:
  template <class Extreme>
  Ends found() const {
    monoid::Summary<Extreme> stats;
    std::memcpy(&stats, record_.data(), sizeof stats);
    const bool is_empty = stats.count == stats.nan_count;
    const f64 low = is_empty ? 0 : static_cast<f64>(stats.min);
    const f64 high = is_empty ? 1 : static_cast<f64>(stats.max);
    if (low == high && stats.min != stats.max) {
      throw InputError{fmt::format(
          "float64 can't tell a histogram's values, {} to {}, apart; subtract an offset first",
          stats.min, stats.max)};
    }
    return values_ == Reg::f32 ? checked_range<f32>(low, high, bins_)
                               : checked_range<f64>(low, high, bins_);
  }

  Reg extremes_;
  Reg values_;
  i32 bins_;
  std::vector<u8> record_;
};

// The types that values are binned in and that edges are computed in, and where the range lies.
struct Binning {
  Reg values;
  Reg edges;
  Stream range;
};

// NumPy computes the edges of a given range in float64, but float32 is faster where it agrees.
Binning given_binning(Builder& graph, const Field& field, Reg values, i32 bins) {
  const std::vector<Field> ends = field.list();
  if (ends.size() != 2) field.refuse("expected [low, high]");
  const Ends range =
      field.blame([&] { return checked_range<f64>(ends[0].number(), ends[1].number(), bins); });
  const Stream table = graph.table(range, Reg::f64, {2});
  if (values == Reg::f64 || !has_distinct_edges<f32, f64>(range, bins))
    return {Reg::f64, Reg::f64, table};
  const Bins<f32, f32> narrow{range.data(), bins};
  const Bins<f32, f64> wide{range.data(), bins};
  if (!std::isfinite(wide.low) || !std::isfinite(wide.high)) return {Reg::f64, Reg::f64, table};
  for (i32 k = 0; k <= bins; ++k) {
    if (narrow.edge(static_cast<f32>(k)) != wide.edge(static_cast<f32>(k)))
      return {Reg::f32, Reg::f64, table};
  }
  return {Reg::f32, Reg::f32, table};
}

Binning binning_of(const Node& node, i32 bins) {
  Builder& graph = node.graph;
  const Stream& in = node.in();
  const Reg values = is_inexact(in.dtype()) ? in.value.re->type : Reg::f64;
  if (const std::optional<Field> given = node.args.find("range"))
    return given_binning(graph, *given, values, bins);
  const Reg extremes = is_exact_in(in.value, Reg::f64) ? Reg::f64 : register_of(in.dtype());
  return {values, values,
          graph.through_host(fold(graph, in, Fold::stats, {1}),
                             std::make_shared<RangeFinder>(extremes, values, bins),
                             {DType::float64, {2}, graph.lengths().fixed(1)})};
}

Stream lower(const Node& node) {
  constexpr int64_t kMostBins = 1 << 20;  // beyond this, float32 can't find the nearest edge
  constexpr int64_t kValuesThatHideABin = 64;
  Builder& graph = node.graph;
  if (node.in().value.im)
    throw InputError{"complex numbers have no order; take abs(x) or real(x) first"};
  const int64_t bins = node.args["bins"].integer(1, kMostBins);
  const Grain grain = graph.site().grain;
  int64_t piece = std::max(bins, std::min({std::max(grain.preferred, kValuesThatHideABin * bins),
                                           grain.most, int64_t{1} << 30}));
  if (piece >= node.in().frame_size()) piece = round_down(piece, node.in().frame_size());

  Stream in = fusable(graph, node.in(), piece);
  const Binning binning = binning_of(node, static_cast<i32>(bins));
  in = in.with(to_float(in.value, binning.values));
  const auto step = std::make_shared<HistogramStep>(
      in, bins, piece, graph.input(binning.range, Reach::whole(2)), binning.edges);
  const Stream counts = graph.step(
      step, {DType::uint32, {bins}, graph.lengths().scaled(in.length, in.frame_size(), piece)},
      in.fused);
  graph.reserve_host(bins * int64_t{sizeof(i64)});
  Stream out = graph.through_host(counts, std::make_shared<CountAdder>(bins),
                                  {DType::int64, {bins}, graph.lengths().fixed(1)});
  out.axis = StreamAxis::absent;
  out.value.resolution = {0, kMaxElements, 1};
  return out;
}

}  // namespace

OpSpec histogram_op() {
  return {"histogram",
          "`np.histogram(x, bins, range)[0]`, ignoring NaN.",
          Arity::one,
          {{"bins", Takes::integer, "The number of equal bins, at most 2^20.", "10"},
           {"range", Takes::anything,
            "`[low, high]`. By default the data's, which takes a second pass."}},
          lower};
}

}  // namespace flowrun
