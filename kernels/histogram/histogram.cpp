// A step counts each piece of the stream, and the host adds the counts up.
#include "embedded/histogram.hpp"

#include <cmath>
#include <cstring>

#include "embedded/bins.hpp"
#include "kernels/common/fusion.hpp"
#include "kernels/histogram/bins.hpp"
#include "kernels/histogram/find_bins.hpp"
#include "kernels/ops.hpp"
#include "kernels/reduce/fold.hpp"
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
    cost = (program_.cost() + 12) * static_cast<double>(piece) / static_cast<double>(bins);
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
      if (values.overflowed()) launch.status->overflow = 1;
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
            count = module.function("count")](const Launch& launch) {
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

class CountAdder final : public Relay {
 public:
  explicit CountAdder(int64_t bins) : bins_{bins} {}

  bool can_resume() const override { return true; }
  void archive(Archive& archive) override { archive(totals_); }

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

std::array<f64, 2> checked_range(f64 low, f64 high) {
  if (!std::isfinite(high - low) || low > high) {
    throw InputError{
        fmt::format("a histogram's range must be finite and increasing, not [{}, {}]", low, high)};
  }
  return low == high ? std::array{low - 0.5, high + 0.5} : std::array{low, high};
}

// From the record of `stats`.
class RangeFinder final : public Relay {
 public:
  bool can_resume() const override { return true; }
  void archive(Archive& archive) override { archive(record_); }

  void put(ConstBytes from, Store&) override {
    record_.insert(record_.end(), from.begin(), from.end());
  }

  void end(Store& to) override {
    const auto* fields = reinterpret_cast<const f64*>(record_.data());
    const std::array range =
        std::isnan(fields[2]) ? checked_range(0, 1) : checked_range(fields[2], fields[3]);
    to.append({reinterpret_cast<const u8*>(range.data()), sizeof range});
  }

 private:
  std::vector<u8> record_;
};

std::array<f64, 2> given_range(const Field& field) {
  const std::vector<Field> ends = field.list();
  if (ends.size() != 2) field.refuse("expected [low, high]");
  return field.blame([&] { return checked_range(ends[0].number(), ends[1].number()); });
}

// NumPy computes the edges of a given range in float64, but float32 is faster where it agrees.
Reg edge_type(const Node& node, Reg values, i32 bins) {
  if (values == Reg::f64 || !node.args.has("range")) return values;
  const std::array range = given_range(node.args["range"]);
  const Bins<f32, f32> narrow{range.data(), bins};
  const Bins<f32, f64> wide{range.data(), bins};
  for (i32 k = 0; k <= bins; ++k) {
    if (narrow.edge(static_cast<f32>(k)) != wide.edge(static_cast<f32>(k))) return Reg::f64;
  }
  return Reg::f32;
}

Stream range_of(const Node& node) {
  Builder& graph = node.graph;
  const std::optional<Field> given = node.args.find("range");
  if (!given) {
    return graph.relay(fold_all(graph, node.in(), Fold::stats), std::make_shared<RangeFinder>(),
                       {DType::float64, {2}, graph.lengths().fixed(1)});
  }
  return graph.table(given_range(*given), Reg::f64, {2});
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
  const Reg type = is_inexact(in.dtype()) ? in.value.re->type : Reg::f64;
  in = in.with(to_float(in.value, type));
  const Input range = graph.input(range_of(node), Reach::whole(2));
  const auto step = std::make_shared<HistogramStep>(in, bins, piece, range,
                                                    edge_type(node, type, static_cast<i32>(bins)));
  const Stream counts = graph.step(
      step, {DType::uint32, {bins}, graph.lengths().scaled(in.length, in.frame_size(), piece)},
      in.fused);
  Stream out = graph.relay(counts, std::make_shared<CountAdder>(bins),
                           {DType::int64, {bins}, graph.lengths().fixed(1)});
  out.axis = StreamAxis::absent;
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
