#include "kernels/scan/scan_step.hpp"

#include <atomic>

#include "embedded/monoids.hpp"
#include "embedded/running.hpp"
#include "embedded/scan.hpp"
#include "kernels/common/columns.hpp"
#include "kernels/fold/fold_parts.hpp"
#include "runtime/io/whole_units.hpp"
#include "runtime/store/totals.hpp"

namespace flowrun::scan {
namespace {

using monoid::FloatProduct;
using monoid::Pieces;

Reg state_type(By by, Reg in) { return by > By::prod ? in : is_float(in) ? Reg::f64 : Reg::u64; }
Reg out_type(By by, Reg in) { return by > By::prod ? in : std::max(in, Reg::i64); }

// Calls visit(Running{}).
template <class Visit>
auto visit_running(By by, Reg type, Visit visit) {
  const auto on = [&]<class In, class State, class Out>(In, State, Out) {
    if (by == By::sum) return visit(Running<By::sum, In, State, Out>{});
    if (by == By::prod) return visit(Running<By::prod, In, State, Out>{});
    return by == By::min ? visit(Running<By::min, In, In, In>{})
                         : visit(Running<By::max, In, In, In>{});
  };
  if (type == Reg::i32) return on(i32{}, u64{}, i64{});
  if (type == Reg::i64) return on(i64{}, u64{}, i64{});
  if (type == Reg::u64) return on(u64{}, u64{}, u64{});
  return type == Reg::f32 ? on(f32{}, f64{}, f32{}) : on(f64{}, f64{}, f64{});
}

// Takes each block's own Total, and gives the State after it.
template <class Running, class Total>
class Carrier final : public SerialHostStage {
  using State = typename Running::State;

 public:
  explicit Carrier(const Pieces& blocks)
      : columns_{blocks.columns}, per_period_{blocks.per_period()} {}

  bool can_resume() const override { return true; }
  bool rewind() override {
    taken_ = 0;
    totals_.reset();
    return true;
  }
  void archive(Archive& archive) override {
    archive(taken_);
    units_.archive(archive);
    totals().archive(archive);
  }

  void put(ConstBytes from, Store& to) override {
    units_.add(from, sizeof(Total), [&](ConstBytes whole) {
      carry({reinterpret_cast<const Total*>(whole.data()), whole.size() / sizeof(Total)}, to);
    });
  }

  void end(Store&) override { totals_.reset(); }

 private:
  static State merge(State a, State b) { return Running::merge(a, b); }
  static State state_of(State total) { return total; }
  static FloatProduct merge(FloatProduct a, FloatProduct b) {
    return {0, monoid::Product<f64>::merge(a.scaled, b.scaled)};
  }
  static f64 state_of(FloatProduct total) { return total.scaled.value(); }

  const Totals& totals() {
    return totals_ ? *totals_ : totals_.emplace(*space, columns_ * sizeof(Total));
  }

  // Strips are made side by side, so several must lie in one row.
  void carry(std::span<const Total> own, Store& to) {
    const Totals& running = totals();
    while (!own.empty()) {
      const int64_t count =
          std::min(std::ssize(own), std::max(kStripOf<State>, columns_ - taken_ % columns_));
      append_in_strips<State>(to, count, [&](Range strip, State* ends) {
        add(running, taken_ + strip.begin, own.subspan(strip.begin, strip.size()), ends);
      });
      taken_ += count;
      own = own.subspan(count);
    }
  }

  void add(const Totals& running, int64_t first, std::span<const Total> own, State* ends) const {
    int64_t block = first / columns_;
    for (int64_t column = first % columns_; !own.empty(); column = 0, ++block) {
      const int64_t count = std::min(std::ssize(own), columns_ - column);
      const bool starts = block % per_period_ == 0;
      running.update<Total>({column, column + count}, [&](Total* total) {
        for (int64_t k = 0; k < count; ++k)
          ends[k] = state_of(total[k] = starts ? own[k] : merge(total[k], own[k]));
      });
      own = own.subspan(count);
      ends += count;
    }
  }

  int64_t columns_;
  int64_t per_period_;
  int64_t taken_ = 0;
  WholeUnits units_;
  std::optional<Totals> totals_;
};

// Returns whether a result overflowed.
template <class Running>
bool scan_strip(const Launch& launch, const Pieces& blocks, Range strip) {
  using In = typename Running::In;
  using State = typename Running::State;
  using Out = typename Running::Out;
  u64 overflow = 0;
  const auto add = [&](State& state, In value) {
    Running::check(state, static_cast<State>(value), overflow);
    return Running::result(state = Running::merge(state, static_cast<State>(value)));
  };
  auto* __restrict states = reinterpret_cast<State*>(launch.work) + strip.begin;
  const int64_t columns = blocks.columns;
  const int64_t width = strip.size();
  const Range rows{launch.out.begin / columns, launch.out.end / columns};
  int64_t block = blocks.piece_of(rows.begin);
  int64_t row = blocks.first_row(block);
  for (int64_t period_start = round_down(row, blocks.period); row < rows.end; ++block) {
    if (row == period_start + blocks.period) period_start = row;
    const State* before =
        row == period_start ? nullptr : launch.in[1].at<State>((block - 1) * columns + strip.begin);
    const int64_t end = std::min({row + blocks.piece_rows, period_start + blocks.period, rows.end});
    for (int64_t k = 0; k < width; ++k)
      states[k] = before != nullptr ? before[k] : Running::start();
    for (; row < rows.begin; ++row) {
      for (int64_t k = 0; k < width; ++k)
        add(states[k], *launch.in[0].at<In>(row * columns + strip.begin + k));
    }
    const int64_t count = (end - row) * columns;
    const In* __restrict in = launch.in[0].at<In>(row * columns + strip.begin);
    Out* __restrict out = launch.out.at<Out>(row * columns + strip.begin);
    row = end;
    if (columns == 1) {
      State state = states[0];
      for (int64_t k = 0; k < count; ++k) out[k] = add(state, in[k]);
      continue;
    }
    for (int64_t first = 0; first < count; first += columns) {
      for (int64_t k = 0; k < width; ++k) out[first + k] = add(states[k], in[first + k]);
    }
  }
  return overflow != 0;
}

class ScanStep final : public Step {
 public:
  ScanStep(Builder& graph, const Stream& in, By by, const Pieces& blocks, const Stream* ends)
      : by_{by}, type_{register_of(in.dtype())}, blocks_{blocks} {
    const int64_t columns = blocks.columns;
    const int64_t size = times(blocks.piece_rows, columns);
    granule = ends != nullptr ? columns : size;
    // A row needs only those before it, so a slow pipe needn't fill a block first.
    inputs = {graph.input(in, {granule, granule, granule - size, granule})};
    if (ends != nullptr) inputs.push_back(graph.input(*ends, reach_of_ends()));
    hints.shares_columns = columns > kHugeRow;
    reports = by <= By::prod && type_ < Reg::u64;
    hints.cost = columns == 1 ? 20 : 4;
  }

  int64_t workspace(int64_t, Place place) const override {
    return place == Place::cpu ? 8 * blocks_.columns : 0;
  }

  Kernel cpu_kernel(int64_t) const override {
    const auto scan =
        visit_running(by_, type_, []<class Running>(Running) { return &scan_strip<Running>; });
    return [this, scan](const Launch& launch) {
      const int64_t columns = blocks_.columns;
      share_columns(columns, (launch.out.end - launch.out.begin) / columns, [&](Range strip) {
        if (scan(launch, blocks_, strip)) std::atomic_ref{launch.status->overflow} = 1;
      });
    };
  }

  std::string cuda_source() const override {
    return embedded::monoids + std::string{embedded::running} + pieces_source(blocks_) +
           fmt::format(
               "using Running = scan::Running<scan::By({}), {}, {}, {}>;\n"
               "constexpr int kTeam = {}, kInputs = {};\n",
               static_cast<int>(by_), name_of(type_), name_of(state_type(by_, type_)),
               name_of(out_type(by_, type_)), team(), inputs.size()) +
           embedded::scan;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, scan = module.function("scan_blocks")](const Launch& launch) {
      const int64_t columns = blocks_.columns;
      const int64_t blocks = blocks_.piece_of((launch.out.end - 1) / columns) + 1 -
                             blocks_.piece_of(launch.out.begin / columns);
      scan(launch, blocks * columns * team());
    };
  }

 private:
  int team() const {
    return by_ == By::sum && blocks_.columns < 32 && blocks_.piece_rows >= 16 ? 32 : 1;
  }

  // With a short block at the end of each period, a row's is up to two behind an even pace.
  Reach reach_of_ends() const {
    const int64_t columns = blocks_.columns;
    if (blocks_.period % blocks_.piece_rows == 0)
      return {blocks_.piece_rows * columns, columns, -columns, 0};
    const int64_t totals = blocks_.per_period() * columns;
    return {blocks_.period * columns, totals, -4 * columns, totals + 1, true};
  }

  By by_;
  Reg type_;
  Pieces blocks_;
};

}  // namespace

Stream scanned(Builder& graph, const Stream& in, By by, const Pieces& blocks, const Stream* ends) {
  return graph.step(std::make_shared<ScanStep>(graph, in, by, blocks, ends),
                    {dtype_of(out_type(by, register_of(in.dtype()))), in.frame, in.length});
}

Stream ends_of(Builder& graph, const Stream& in, By by, const Pieces& blocks) {
  constexpr std::array kFolds{Fold::sum, Fold::prod, Fold::min, Fold::max};
  const Reg type = register_of(in.dtype());
  const Reg state = state_type(by, type);
  const Stream values =
      state == Reg::u64 ? in.with(Number::data(DType::uint64, cast(in.value.re, state))) : in;
  const Stream totals =
      fold(graph, values, kFolds[static_cast<int>(by)],
           {blocks.columns, blocks.piece_rows, blocks.period == kEndless ? 0 : blocks.period});
  std::shared_ptr<SerialHostStage> carrier;
  if (by == By::prod && is_float(type)) {
    carrier = std::make_shared<Carrier<Running<By::prod, f64, f64, f64>, FloatProduct>>(blocks);
  } else {
    visit_running(by, state, [&]<class Running>(Running) {
      carrier = std::make_shared<Carrier<Running, typename Running::State>>(blocks);
    });
  }
  return graph.through_host(totals, carrier, {dtype_of(state), {blocks.columns}, totals.length});
}

}  // namespace flowrun::scan
