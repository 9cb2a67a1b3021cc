#include "kernels/iir/odd_ends.hpp"

#include "embedded/odd_row.hpp"
#include "kernels/iir/odd_row.hpp"

namespace flowrun {
namespace {

class OddEndsStep final : public Step {
 public:
  OddEndsStep(Builder& graph, const Stream& in, int axis, int64_t width)
      : type_{in.value.re->type},
        width_{width},
        columns_{elements(std::span{in.frame}.subspan(axis))},
        rows_{axis == 0 ? 0 : in.frame[axis - 1]} {
    const Reach reach =
        axis == 0 ? Reach{columns_, columns_, -3 * width * columns_, (width + 1) * columns_}
                  : Reach::blocks((rows_ + 2 * width) * columns_, rows_ * columns_);
    granule = reach.out_period;
    inputs = {graph.input(in, reach)};
  }

  Kernel cpu_kernel(int64_t) const override {
    return
        [this](const Launch& launch) { type_ == Reg::f32 ? run<f32>(launch) : run<f64>(launch); };
  }

  std::string cuda_source() const override {
    return embedded::odd_row + fmt::format(R"(
FLOWRUN_KERNEL(odd_ends, 1) {{
  using T = {};
  constexpr i64 kWidth = {}, kColumns = {}, kRows = {};
  const i64 rows = kRows > 0 ? kRows : call.in[0].total / kColumns;
  for (i64 i = call.out.begin + thread_number(); i < call.out.end; i += thread_count()) {{
    const i64 line = kRows > 0 ? i / kColumns / (kRows + 2 * kWidth) : 0;
    const i64 row = i / kColumns - line * (kRows + 2 * kWidth) - kWidth;
    *call.out.at<T>(i) =
        odd_row<T>(call.in[0], line * kRows * kColumns + i % kColumns, row, rows, kColumns);
  }}
}}
)",
                                           name_of(type_), width_, columns_, rows_);
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return module.per_element("odd_ends");
  }

 private:
  template <class T>
  void run(const Launch& launch) const {
    const Buffer& in = launch.in[0];
    const int64_t rows = rows_ > 0 ? rows_ : in.total / columns_;
    const int64_t end = launch.out.end / columns_;
    for (int64_t at = launch.out.begin / columns_; at < end;) {
      const int64_t line = rows_ > 0 ? at / (rows + 2 * width_) : 0;
      const int64_t row = at - line * (rows + 2 * width_) - width_;
      const int64_t first = line * rows * columns_;
      T* to = launch.out.at<T>(at * columns_);
      if (row >= 0 && row < rows) {
        const int64_t count = std::min(rows - row, end - at);
        std::copy_n(in.at<T>(first + row * columns_), count * columns_, to);
        at += count;
        continue;
      }
      for (int64_t k = 0; k < columns_; ++k) to[k] = odd_row<T>(in, first + k, row, rows, columns_);
      ++at;
    }
  }

  Reg type_;
  int64_t width_;
  int64_t columns_;
  int64_t rows_;  // 0 along the stream
};

void require_longer(int64_t rows, int64_t width) {
  if (rows == 0 || rows > width) return;
  throw InputError{fmt::format(
      "with zero_phase, this filter needs more than {} entries along its axis, but there are {}",
      width, rows)};
}

}  // namespace

Stream with_odd_ends(Builder& graph, const Stream& in, int axis, int64_t width) {
  StreamType type{in.dtype(), in.frame, in.length};
  if (axis > 0) {
    require_longer(in.frame[axis - 1], width);
    type.frame[axis - 1] += 2 * width;
  } else {
    type.length = graph.lengths().derived(in.length, [=](Extent frames) {
      if (frames.final) require_longer(frames.count, width);
      if (frames.count <= width) return Extent{0, frames.final};
      return Extent{frames.count + (frames.final ? 2 : 1) * width, frames.final};
    });
  }
  return graph.step(std::make_shared<OddEndsStep>(graph, in, axis, width), type);
}

}  // namespace flowrun
