#include "kernels/fir/fir_step.hpp"

#include "embedded/fir.hpp"
#include "embedded/long_sums.hpp"
#include "kernels/common/columns.hpp"
#include "kernels/common/weighted_sum.hpp"
#include "kernels/fir/pieces.hpp"

namespace flowrun {
namespace {

// The CPU works on tiles of periods. If those advance by several rows, narrow rows are first sorted
// by their place within an advance, so that each tap again meets consecutive values.
struct Tiling {
  explicit Tiling(const FirShape& shape) {
    constexpr int64_t kValues = 1024;
    constexpr int64_t kWide = 32;
    constexpr int64_t kFarApart = 1 << 16;
    const int64_t advance = shape.advance();
    int64_t reach = shape.inputs_for(shape.period());
    periods =
        std::max<int64_t>(1, (shape.weight_row > 0 ? shape.weight_row : kValues) / shape.columns);
    if (advance > 1 && (shape.columns >= kWide || reach - shape.span() > kFarApart)) {
      periods = 1;
      reach = shape.span();
    } else if (advance > 1) {
      places = std::min(advance, reach);
      periods = std::min(
          periods, std::max<int64_t>(128 / shape.columns, 16 * kValues / shape.columns / places));
      place_values = (periods + (reach - 1) / advance) * shape.columns;
    }
    for (int64_t k = 0; k < reach; ++k) {
      offsets.push_back(places > 0 ? k % advance * place_values + k / advance * shape.columns
                                   : k * shape.columns);
    }
  }

  int64_t periods;
  int64_t places = 0;
  int64_t place_values = 0;
  std::vector<i64> offsets;
};

class FirStep final : public Step {
 public:
  FirStep(const FirShape& shape, Reg type, std::vector<Input> reads)
      : shape_{shape}, tiling_{shape}, type_{type} {
    inputs = std::move(reads);
    granule = inputs[0].reach.out_period;
    hints.shares_columns = goes_in_strips() && shape.columns > kHugeRow;
    const int64_t loads = shape.span() + 2 * shape.advance() / shape.period();
    hints.cost = 2 + static_cast<double>(loads * size_of(type)) / 10;
  }

  int64_t workspace(int64_t, Place place) const override {
    const int64_t one_phase = shape_.period() > 1 ? tiling_.periods * shape_.columns : 0;
    return place == Place::cpu
               ? (tiling_.places * tiling_.place_values + one_phase) * size_of(type_)
               : 0;
  }

  Kernel cpu_kernel(int64_t) const override {
    return
        [this](const Launch& launch) { type_ == Reg::f32 ? run<f32>(launch) : run<f64>(launch); };
  }

  std::string cuda_source() const override {
    return fmt::format(
               "using T = {};\nconstexpr i64 kTaps = {}, kSpan = {}, "
               "kColumns = {}, kUp = {}, kPeriod = {}, kAdvance = {}, kInRows = {}, kOutRows = {}, "
               "kWeightRow = {};\n",
               name_of(type_), shape_.taps, shape_.span(), shape_.columns, shape_.up,
               shape_.period(), shape_.advance(), shape_.in_rows, shape_.out_rows,
               shape_.weight_row) +
           embedded::long_sums + embedded::fir;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, fir = module.per_element("fir")](const Launch& launch) {
      in_brief_pieces(launch, type_, shape_.span(), fir);
    };
  }

 private:
  bool goes_in_strips() const { return shape_.columns >= kWideRow && shape_.up == 1; }

  const u8* first_input(const Launch& launch, int64_t row) const {
    const int64_t periods = row % shape_.out_rows / shape_.period();
    const int64_t first = row / shape_.out_rows * shape_.in_rows + periods * shape_.advance();
    return launch.in[0].data + (first * shape_.columns - launch.in[0].begin) * size_of(type_);
  }

  // What one output row's strip reads is still in the cache for the next row's.
  template <class T>
  void run_in_strips(const Launch& launch) const {
    constexpr int64_t kStrip = 1024 / sizeof(T);
    const Range rows{launch.out.begin / shape_.columns, launch.out.end / shape_.columns};
    share_columns(shape_.columns, rows.size(), [&](Range columns) {
      for (int64_t column = columns.begin; column < columns.end; column += kStrip) {
        for (int64_t row = rows.begin; row < rows.end; ++row) {
          throw_if_stopping();
          weighted_sum(launch.out.at<T>(row * shape_.columns + column),
                       std::min(kStrip, columns.end - column),
                       reinterpret_cast<const T*>(first_input(launch, row)) + column,
                       tiling_.offsets, launch.in[1].at<T>(shape_.weight_row > 0 ? column : 0),
                       shape_.weight_row);
        }
      }
    });
  }

  template <class T>
  const T* sorted_by_place(const T* in, int64_t rows, T* work) const {
    const int64_t columns = shape_.columns;
    const int64_t advance = shape_.advance();
    const int64_t stride = advance * columns;
    for (int64_t place = 0; place < tiling_.places; ++place) {
      const int64_t count = ceil_div(rows - place, advance);
      for (int64_t column = 0; column < columns; ++column) {
        const T* __restrict from = in + place * columns + column;
        T* __restrict to = work + place * tiling_.place_values + column;
#pragma GCC unroll 4
        for (int64_t row = 0; row < count; ++row) to[row * columns] = from[row * stride];
      }
    }
    return work;
  }

  // Each phase gives every period's output at one place.
  template <class T>
  void filter_tile(const T* in, int64_t rows, const T* weights, T* work, T* out) const {
    const int64_t columns = shape_.columns;
    const int64_t period = shape_.period();
    const int64_t span = shape_.span();
    const bool sorted = tiling_.places > 0;
    if (sorted) in = sorted_by_place(in, shape_.inputs_for(rows), work);
    T* own = work + tiling_.places * tiling_.place_values;
    for (int64_t first = 0; first < std::min(period, rows); ++first) {
      const int64_t count = ceil_div(rows - first, period);
      const int64_t start = first * shape_.advance() / period;
      const int64_t phase = first * shape_.advance() % period * (shape_.up / period);
      const int64_t taps = ceil_div(shape_.taps - phase, shape_.up);
      const int64_t skipped = span - taps;
      const int64_t weight = taps > 0 ? phase * span + skipped : 0;
      const bool in_place = period == 1 || count == 1;
      weighted_sum(in_place ? out + first * columns : own, count * columns,
                   in + (sorted ? 0 : start * columns),
                   std::span{tiling_.offsets}.subspan((sorted ? start : 0) + skipped, taps),
                   weights + weight * std::max<int64_t>(shape_.weight_row, 1), shape_.weight_row);
      for (int64_t column = 0; !in_place && column < columns; ++column) {
        for (int64_t k = 0; k < count; ++k)
          out[(first + k * period) * columns + column] = own[k * columns + column];
      }
    }
  }

  template <class T>
  void run(const Launch& launch) const {
    if (goes_in_strips()) return run_in_strips<T>(launch);
    const int64_t columns = shape_.columns;
    const int64_t end = launch.out.end / columns;
    const int64_t period = shape_.period();
    for (int64_t row = launch.out.begin / columns, rows = 0; row < end; row += rows) {
      throw_if_stopping();
      const int64_t within = row % shape_.out_rows;
      rows = std::min({tiling_.periods * period, end - row, shape_.out_rows - within});
      const auto* in = reinterpret_cast<const T*>(first_input(launch, row));
      filter_tile(in, rows, launch.in[1].at<T>(0), reinterpret_cast<T*>(launch.work),
                  launch.out.at<T>(row * columns));
    }
  }

  FirShape shape_;
  Tiling tiling_;
  Reg type_;
};

}  // namespace

std::shared_ptr<Step> make_fir_step(Builder& graph, const FirShape& shape, const Stream& in,
                                    const Stream& weights) {
  const int64_t columns = shape.columns;
  const Reach reach = shape.in_rows == kMaxElements
                          ? Reach{times(shape.period(), columns), times(shape.advance(), columns),
                                  0, times(shape.inputs_for(shape.period()), columns)}
                          : Reach::blocks(shape.out_rows * columns, shape.in_rows * columns);
  std::vector<Input> inputs{graph.input(in, reach),
                            graph.input(weights, Reach::whole(weights.frame_size()))};
  return std::make_shared<FirStep>(shape, in.value.re->type, std::move(inputs));
}

}  // namespace flowrun
