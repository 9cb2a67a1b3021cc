// A fold sums fixed blocks of rows, the host turns those sums into running totals, and a
// step runs through each block from the total before it.
#include "embedded/scan.hpp"

#include <atomic>
#include <bit>

#include "embedded/monoids.hpp"
#include "kernels/common/columns.hpp"
#include "kernels/common/views.hpp"
#include "kernels/fold/fold.hpp"
#include "kernels/fold/monoids.hpp"
#include "kernels/ops.hpp"
#include "runtime/store/totals.hpp"

namespace flowrun {
namespace {

// Integers are summed as uint64, which wraps; the step then checks each addition.
template <class Sum>
class Carrier final : public SerialHostStage {
 public:
  explicit Carrier(int64_t columns) : columns_{columns} {}

  bool can_resume() const override { return true; }
  bool rewind() override {
    column_ = 0;
    totals_.reset();
    return true;
  }
  void archive(Archive& archive) override {
    archive(column_);
    totals().archive(archive);
  }

  // Strips are made side by side, so several must lie in one row.
  void put(ConstBytes from, Store& to) override {
    const Totals& running = totals();
    std::span sums{reinterpret_cast<const Sum*>(from.data()), from.size() / sizeof(Sum)};
    while (!sums.empty()) {
      const int64_t count = std::min(std::ssize(sums), std::max(kStripOf<Sum>, columns_ - column_));
      append_in_strips<Sum>(to, count, [&](Range strip, Sum* ends) {
        add(running, (column_ + strip.begin) % columns_, sums.subspan(strip.begin, strip.size()),
            ends);
      });
      column_ = (column_ + count) % columns_;
      sums = sums.subspan(count);
    }
  }

  void end(Store&) override { totals_.reset(); }

 private:
  const Totals& totals() {
    return totals_ ? *totals_ : totals_.emplace(*space, columns_ * sizeof(Sum));
  }

  void add(const Totals& running, int64_t column, std::span<const Sum> sums, Sum* ends) const {
    for (; !sums.empty(); column = 0) {
      const int64_t count = std::min(std::ssize(sums), columns_ - column);
      running.update<Sum>({column, column + count}, [&](Sum* total) {
        for (int64_t k = 0; k < count; ++k) ends[k] = total[k] += sums[k];
      });
      sums = sums.subspan(count);
      ends += count;
    }
  }

  int64_t columns_;
  int64_t column_ = 0;  // of the next sum, since they may come from a store
  std::optional<Totals> totals_;
};

// Returns whether a sum overflowed.
template <class In, class Sum, class Out>
bool scan_strip(const Launch& launch, int64_t columns, int64_t block, Range strip) {
  u64 overflow = 0;
  const auto add = [&](Sum& sum, In value) {
    if constexpr (std::is_same_v<Out, i64>)
      scalar::checked_add(static_cast<i64>(sum), value, overflow);
    return monoid::canonical(static_cast<Out>(sum += static_cast<Sum>(value)));
  };
  auto* __restrict sums = reinterpret_cast<Sum*>(launch.work) + strip.begin;
  const int64_t size = block * columns;
  const int64_t width = strip.size();
  for (int64_t first = round_down(launch.out.begin, size); first < launch.out.end; first += size) {
    first == 0 || launch.in.size() == 1
        ? std::fill_n(sums, width, 0)
        : std::copy_n(launch.in[1].at<Sum>(first / block - columns + strip.begin), width, sums);
    const int64_t begin = std::max(first, launch.out.begin);
    for (int64_t row = first + strip.begin; row < begin; row += columns) {
      for (int64_t k = 0; k < width; ++k) add(sums[k], *launch.in[0].at<In>(row + k));
    }
    const int64_t count = std::min(first + size, launch.out.end) - begin;
    const In* __restrict in = launch.in[0].at<In>(begin + strip.begin);
    Out* __restrict out = launch.out.at<Out>(begin + strip.begin);
    if (columns == 1) {
      Sum sum = sums[0];
      for (int64_t k = 0; k < count; ++k) out[k] = add(sum, in[k]);
      continue;
    }
    for (int64_t row = 0; row < count; row += columns) {
      for (int64_t k = 0; k < width; ++k) out[row + k] = add(sums[k], in[row + k]);
    }
  }
  return overflow != 0;
}

class ScanStep final : public Step {
 public:
  // Without `ends`, each block starts from zero.
  ScanStep(Builder& graph, const Stream& in, const Stream* ends, int64_t block, int64_t columns)
      : type_{register_of(in.dtype())}, columns_{columns}, block_{block} {
    granule = ends != nullptr ? columns : block * columns;
    // A row needs only those before it, so a slow pipe needn't fill a block first.
    inputs = {graph.input(in, {granule, granule, granule - block * columns, granule})};
    if (ends != nullptr)
      inputs.push_back(graph.input(*ends, {block * columns, columns, -columns, 0}));
    hints.shares_columns = columns > kHugeRow;
    reports = type_ < Reg::u64;
    hints.cost = columns_ == 1 ? 20 : 4;
  }

  Reg out_type() const { return std::max(type_, Reg::i64); }

  int64_t workspace(int64_t, Place place) const override {
    return place == Place::cpu ? 8 * columns_ : 0;
  }

  Kernel cpu_kernel(int64_t) const override {
    constexpr std::array kByType{scan_strip<i32, u64, i64>, scan_strip<i64, u64, i64>,
                                 scan_strip<u64, u64, u64>, scan_strip<f32, f64, f32>,
                                 scan_strip<f64, f64, f64>};
    return [this, scan = kByType[static_cast<int>(type_) - 1]](const Launch& launch) {
      share_columns(columns_, (launch.out.end - launch.out.begin) / columns_, [&](Range strip) {
        if (scan(launch, columns_, block_, strip)) std::atomic_ref{launch.status->overflow} = 1;
      });
    };
  }

  std::string cuda_source() const override {
    return embedded::monoids +
           fmt::format(
               "using In = {};\nusing Sum = {};\nusing Out = {};\nconstexpr i64 kColumns = {}, "
               "kBlock = {};\n"
               "constexpr int kTeam = {}, kInputs = {};\nconstexpr bool kChecked = {};\n",
               name_of(type_), is_float(type_) ? "f64" : "u64", name_of(out_type()), columns_,
               block_, team(), inputs.size(), reports) +
           embedded::scan;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, scan = module.function("scan")](const Launch& launch) {
      scan(launch, Range{launch.out.begin, launch.out.end}.rounded_out(block_ * columns_).size() /
                       block_ * team());
    };
  }

 private:
  int team() const { return columns_ < 32 ? 32 : 1; }

  Reg type_;
  int64_t columns_;
  int64_t block_;
};

Stream widened(const Stream& in) {
  const Reg type = register_to_fold(in);
  return in.dtype() == dtype_of(type)
             ? in
             : in.with(Number::data(dtype_of(type), cast(in.value.re, type)));
}

Stream scanned(Builder& graph, const Stream& in, const Stream* ends, int64_t block,
               int64_t columns) {
  const auto step = std::make_shared<ScanStep>(graph, in, ends, block, columns);
  return graph.step(step, {dtype_of(step->out_type()), in.frame, in.length});
}

Stream scan_in_blocks(Builder& graph, const Stream& in) {
  const Reg type = register_of(in.dtype());
  const int64_t columns = in.frame_size();
  // This fixes the order of additions, so it depends on nothing but the shape.
  const int64_t block = static_cast<int64_t>(std::bit_floor<u64>(
      std::clamp<int64_t>((1 << 15) / columns, columns <= kHugeRow ? 8 : 1, 1024)));

  const Stream summed =
      is_float(type) ? in : in.with(Number::data(DType::uint64, cast(in.value.re, Reg::u64)));
  const Stream sums = fold(graph, summed, Fold::sum, {columns, block});
  std::shared_ptr<SerialHostStage> carrier = std::make_shared<Carrier<u64>>(columns);
  if (is_float(type)) carrier = std::make_shared<Carrier<f64>>(columns);
  const Stream ends = graph.through_host(sums, carrier, {sums.dtype(), sums.frame, sums.length});
  return scanned(graph, in, &ends, block, columns);
}

Stream scan(Builder& graph, const Stream& in) {
  const auto of_tiles = [&](const Stream& tiles) {
    return by_parts(tiles, [&](const Stream& part) {
      return scanned(graph, widened(part), nullptr, tiles.frame[0], tiles.frame[1]);
    });
  };
  std::optional<Stream> sums = down_columns(graph, in, of_tiles);
  if (!sums)
    sums = by_parts(in, [&](const Stream& part) { return scan_in_blocks(graph, widened(part)); });
  return as_sums_of(*sums, in.value, graph.lengths().known(in.length).value_or(kMaxElements));
}

}  // namespace

OpSpec scan_op() {
  return {"scan", "`np.cumsum(x, axis=0)`", Arity::one, {}, [](const Node& node) {
            node.keep_axes();
            node.result_meta.keep_units(node.in().meta);
            return on_array(node.graph, node.in(),
                            [&](const Stream& in) { return scan(node.graph, in); });
          }};
}

}  // namespace flowrun
