#include "kernels/shift/shift_step.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "embedded/shift.hpp"
#include "runtime/io/table_source.hpp"

namespace flowrun {
namespace {

template <class Word>
void shift_strip(const Launch& launch, Range places, int64_t columns, int64_t count,
                 Range distances) {
  const Buffer in = launch.in[0];
  const i64* __restrict distance = launch.in[1].at<i64>(places.begin % columns);
  for (int64_t i = places.begin; i < places.end; i += columns) {
    Word* __restrict out = launch.out.at<Word>(i);
    const Word* __restrict row = in.at<Word>(i);
    if (i + distances.begin >= in.begin && i + count + distances.end <= in.end) {
#pragma GCC unroll 8
      for (int64_t k = 0; k < count; ++k) out[k] = row[k + distance[k]];
      continue;
    }
    for (int64_t k = 0; k < count; ++k) {
      const int64_t from = i + k + distance[k];
      out[k] = from >= in.begin && from < in.end ? *in.at<Word>(from) : Word{};
    }
  }
}

// With many delays, each value of a row may come from a cache line of its own, and the next rows
// want the rest of those lines. So columns then go in strips, for a band of rows at a time.
int64_t strip_for(std::span<const int64_t> by) {
  constexpr size_t kFewDelays = 8;
  std::set<int64_t> delays;
  for (size_t k = 0; k < by.size() && delays.size() <= kFewDelays; ++k) delays.insert(by[k]);
  return delays.size() <= kFewDelays ? std::ssize(by) : 32;
}

template <size_t kBytes>
void shift_on_cpu(const Launch& launch, int64_t columns, int64_t strip, Range distances) {
  const int64_t band = 256 * columns;
  for (int64_t first = launch.out.begin; first < launch.out.end; first += band) {
    for (int64_t column = 0; column < columns; column += strip) {
      shift_strip<std::array<u8, kBytes>>(launch,
                                          {first + column, std::min(first + band, launch.out.end)},
                                          columns, std::min(strip, columns - column), distances);
    }
  }
}

class ShiftStep final : public Step {
 public:
  ShiftStep(Builder& graph, const Stream& in, std::span<const int64_t> by)
      : bytes_{bytes_of(in.dtype(), 1)},
        alignment_{bytes_ / parts_of(in.dtype())},
        strip_{strip_for(by)} {
    granule = std::ssize(by);
    const int64_t frame = in.frame_size();
    const auto [least, most] = std::ranges::minmax(by);
    distances_ = {-times(most, frame), -times(least, frame)};
    std::vector<u8> table(by.size() * sizeof(i64));
    for (size_t k = 0; k < by.size(); ++k) {
      const i64 distance = -by[k] * frame;
      std::memcpy(&table[k * sizeof distance], &distance, sizeof distance);
    }
    const auto source = std::make_shared<TableSource>(std::move(table));
    inputs = {graph.input(in, {granule, granule, distances_.begin, distances_.end + granule}),
              graph.input(graph.table(source, DType::int64, {granule}), Reach::whole(granule))};
    hints.cost = 8;
  }

  Kernel cpu_kernel(int64_t) const override {
    constexpr std::array kBySize{shift_on_cpu<1>, shift_on_cpu<2>, shift_on_cpu<4>, shift_on_cpu<8>,
                                 shift_on_cpu<16>};
    return [this, shift = kBySize[std::countr_zero<u64>(bytes_)]](const Launch& launch) {
      shift(launch, granule, strip_, distances_);
    };
  }

  std::string cuda_source() const override {
    return fmt::format("struct Word {{ u{} parts[{}]; }};\nconstexpr i64 kColumns = {};\n",
                       8 * alignment_, bytes_ / alignment_, granule) +
           embedded::shift;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return module.per_element("shift");
  }

 private:
  int64_t bytes_;
  int64_t alignment_;
  int64_t strip_;
  Range distances_;  // the least and the greatest
};

}  // namespace

Stream shifted(Builder& graph, const Stream& in, std::span<const int64_t> by, int length) {
  if (std::ranges::count(by, by[0]) == std::ssize(by)) {
    Access view = Access::dense(in.frame);
    view.offset = -times(by[0], in.frame_size());
    return graph.view(in, view, length, true);
  }
  Stream out =
      graph.step(std::make_shared<ShiftStep>(graph, in, by), {in.dtype(), in.frame, length});
  out.value.take_kind_of(in.value);
  return out;
}

}  // namespace flowrun
