#include "kernels/fir/fir_step.hpp"

#include <cmath>

#include "embedded/fir.hpp"
#include "kernels/common/weighted_sum.hpp"

namespace flowrun {
namespace {

// The CPU works on tiles of rows. With decimation, narrow rows are first sorted by their phase, so
// that each tap again meets consecutive values.
struct Tiling {
  explicit Tiling(const FirShape& shape) {
    constexpr int64_t kValues = 1024;
    constexpr int64_t kWide = 32;
    const bool decimates = shape.decimate > 1;
    rows =
        std::max<int64_t>(1, (shape.weight_row > 0 ? shape.weight_row : kValues) / shape.columns);
    if (decimates && shape.columns >= kWide) rows = 1;
    if (decimates && shape.columns < kWide) {
      phases = std::min(shape.decimate, shape.taps);
      rows = std::min(
          rows, std::max<int64_t>(128 / shape.columns, 16 * kValues / shape.columns / phases));
      phase_values = (rows + (shape.taps - 1) / shape.decimate) * shape.columns;
    }
    for (int64_t k = 0; k < shape.taps; ++k) {
      offsets.push_back(phases > 0
                            ? k % shape.decimate * phase_values + k / shape.decimate * shape.columns
                            : k * shape.columns);
    }
  }

  int64_t rows;
  int64_t phases = 0;
  int64_t phase_values = 0;
  std::vector<i64> offsets;
};

class FirStep final : public Step {
 public:
  FirStep(const FirShape& shape, Reg type, std::vector<Input> reads)
      : shape_{shape}, tiling_{shape}, type_{type} {
    inputs = std::move(reads);
    granule = inputs[0].reach.out_period;
    cost = inputs.size() == 3 ? 3 : 2 + static_cast<double>(shape.taps * size_of(type)) / 10;
  }

  int64_t workspace(int64_t, Place place) const override {
    return place == Place::cpu ? tiling_.phases * tiling_.phase_values * size_of(type_) : 0;
  }

  Kernel cpu_kernel(int64_t) const override {
    return
        [this](const Launch& launch) { type_ == Reg::f32 ? run<f32>(launch) : run<f64>(launch); };
  }

  std::string cuda_source() const override {
    return fmt::format(
               "using T = {};\nconstexpr int kInputs = {};\nconstexpr i64 kTaps = {}, kColumns = "
               "{}, kDecimate = {}, "
               "kInRows = {}, kOutRows = {}, kWeightRow = {};\n",
               name_of(type_), inputs.size(), shape_.taps, shape_.columns, shape_.decimate,
               shape_.in_rows, shape_.out_rows, shape_.weight_row) +
           embedded::fir;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [fir = module.function("fir")](const Launch& launch) {
      fir(launch, launch.out.end - launch.out.begin);
    };
  }

 private:
  template <class T>
  const T* sorted_by_phase(const T* in, int64_t rows, T* work) const {
    const int64_t columns = shape_.columns;
    const int64_t stride = shape_.decimate * columns;
    for (int64_t phase = 0; phase < tiling_.phases; ++phase) {
      const int64_t count = rows + (shape_.taps - 1 - phase) / shape_.decimate;
      for (int64_t column = 0; column < columns; ++column) {
        const T* __restrict from = in + phase * columns + column;
        T* __restrict to = work + phase * tiling_.phase_values + column;
        for (int64_t row = 0; row < count; ++row) to[row * columns] = from[row * stride];
      }
    }
    return work;
  }

  template <class T>
  void run(const Launch& launch) const {
    const int64_t columns = shape_.columns;
    const int64_t end = launch.out.end / columns;
    for (int64_t row = launch.out.begin / columns, rows = 0; row < end; row += rows) {
      const int64_t within = row % shape_.out_rows;
      rows = std::min({tiling_.rows, end - row, shape_.out_rows - within});
      const int64_t count = rows * columns;
      T* out = launch.out.at<T>(row * columns);
      const T* draft = launch.in.size() == 3 ? launch.in[2].at<T>(row * columns) : nullptr;
      int spoilt = draft == nullptr ? 1 : 0;
      for (int64_t k = 0; draft != nullptr && k < count; ++k)
        spoilt |= static_cast<int>(draft[k] - draft[k] != 0);
      if (spoilt == 0) {
        std::copy_n(draft, count, out);
        continue;
      }
      const T* in = launch.in[0].at<T>(
          (row / shape_.out_rows * shape_.in_rows + within * shape_.decimate) * columns);
      if (tiling_.phases > 0) in = sorted_by_phase(in, rows, reinterpret_cast<T*>(launch.work));
      weighted_sum(out, count, in, tiling_.offsets, launch.in[1].at<T>(0), shape_.weight_row);
      for (int64_t k = 0; draft != nullptr && k < count; ++k)
        out[k] = std::isfinite(draft[k]) ? draft[k] : out[k];
    }
  }

  FirShape shape_;
  Tiling tiling_;
  Reg type_;
};

}  // namespace

std::shared_ptr<Step> make_fir_step(Builder& graph, const FirShape& shape, const Stream& in,
                                    const Stream& weights, const std::optional<Stream>& draft) {
  const int64_t columns = shape.columns;
  const Reach reach =
      shape.in_rows == kMaxElements
          ? Reach{columns, times(shape.decimate, columns), 0, times(shape.taps, columns)}
          : Reach::blocks(shape.out_rows * columns, shape.in_rows * columns);
  std::vector<Input> inputs{graph.input(in, reach),
                            graph.input(weights, Reach::whole(weights.frame_size()))};
  if (draft) inputs.push_back(graph.input(*draft, {}));
  return std::make_shared<FirStep>(shape, in.value.re->type, std::move(inputs));
}

}  // namespace flowrun
