#include "kernels/fir/mend_step.hpp"

#include <cmath>
#include <numeric>

#include "embedded/levels.hpp"
#include "embedded/long_sums.hpp"
#include "embedded/mend.hpp"
#include "kernels/common/views.hpp"
#include "kernels/common/weighted_sum.hpp"
#include "kernels/fir/mend_cpu.hpp"
#include "kernels/fir/pieces.hpp"
#include "runtime/base/parallel.hpp"
#include "runtime/io/table_source.hpp"

namespace flowrun {
namespace {

// The step's inputs, as mend.cuh also has them.
enum : std::uint8_t { kSamples, kDraft, kReversedTaps, kLargePlaces, kLargeSizes, kErrorWeights };

constexpr int kTapsAtOnce = 8;  // between two tests on a GPU

// For Levels::least_sum. An FFT's error has three parts: echoes of a tone, echoes of a click, and
// the rounding of the outputs. Over tones, clicks, chirps and noise, it stays well below this.
std::array<double, 3> error_weights(const FftFilter& filter, int64_t size, Reg type) {
  const double rounding = type == Reg::f32 ? 0x1p-24 : 0x1p-53;
  const double scale = rounding / filter.tolerance;
  const double norm = std::accumulate(filter.taps.begin(), filter.taps.end(), 0.0,
                                      [](double a, double b) { return std::hypot(a, b); });
  return {4 * scale * filter.largest_gain / static_cast<double>(size), 12 * scale * norm,
          40 * scale};
}

// The largest taps' places, largest first. On noise, the number needed grows as the root of all.
std::vector<i32> places_of_largest(std::span<const double> taps) {
  std::vector<i32> places(taps.size());
  std::iota(places.begin(), places.end(), 0);
  const size_t kept = std::min(taps.size(), static_cast<size_t>(12 * std::sqrt(taps.size()))) /
                      kTapsAtOnce * kTapsAtOnce;
  std::ranges::partial_sort(places, places.begin() + static_cast<int64_t>(kept), {},
                            [&](i32 k) { return std::pair{-std::abs(taps[k]), k}; });
  places.resize(kept);
  return places;
}

class MendStep final : public Step {
 public:
  MendStep(std::vector<Input> reads, const FftBlocks& blocks, int64_t taps, int64_t large_taps)
      : type_{blocks.samples.value.re->type},
        columns_{blocks.samples.frame[0]},
        size_{blocks.samples.frame[1]},
        taps_{taps},
        large_taps_{large_taps} {
    inputs = std::move(reads);
    granule = size_ - taps + 1;
    measured = blocks.length;
    hints.cost = 6;
  }

  int64_t workspace(int64_t capacity, Place place) const override {
    return place == Place::cpu ? 0 : ceil_div(capacity, granule) * notes_bytes();
  }

  Kernel cpu_kernel(int64_t) const override {
    return type_ == Reg::f32 ? cpu_kernel_of<f32>() : cpu_kernel_of<f64>();
  }

  std::string cuda_source() const override {
    return embedded::levels +
           fmt::format(
               "using T = {};\nconstexpr i64 kColumns = {}, kSize = {}, kTaps = {}, "
               "kLargeTaps = {}, kTapsAtOnce = {}, kSegment = {};\n",
               name_of(type_), columns_, size_, taps_, large_taps_, kTapsAtOnce, kSegment) +
           embedded::long_sums + embedded::mend;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, measure = module.function("measure"), judge = module.function("judge"),
            mend = module.per_element("mend")](const Launch& launch) {
      const int64_t blocks = ceil_div(launch.out.end - launch.out.begin, granule);
      measure(launch, 32 * blocks * size_ / kSegment);
      judge(launch, 32 * blocks);
      in_brief_pieces(launch, type_, taps_, [&](Launch piece) {
        piece.work += (piece.out.begin - launch.out.begin) / granule * notes_bytes();
        mend(piece);
      });
    };
  }

 private:
  static constexpr int64_t kSegment = 256;

  // Of BlockNotes in mend.cuh.
  int64_t notes_bytes() const { return (3 * size_ / kSegment + 1) * size_of(type_); }

  template <class T>
  Kernel cpu_kernel_of() const {
    std::vector<i64> offsets(taps_);
    std::iota(offsets.begin(), offsets.end(), 0);
    return [this, offsets = std::move(offsets), loops = mend_loops(T{})](const Launch& launch) {
      for (int64_t block = launch.out.begin / granule; block * granule < launch.out.end; ++block)
        mend_block(launch, block, loops, offsets);
    };
  }

  template <class T>
  void mend_block(const Launch& launch, int64_t block, const MendLoops<T>& loops,
                  std::span<const i64> offsets) const {
    constexpr int64_t kRun = MendLoops<T>::kRun;
    const T* in = launch.in[kSamples].at<T>(block * size_);
    const T* draft = launch.in[kDraft].at<T>(block * size_);
    T* out = launch.out.at<T>(block * granule);
    const T least = loops.measure(in, draft, size_).least_sum(launch.in[kErrorWeights].at<T>(0));
    draft += taps_ - 1;
    const int64_t count = std::min(granule, launch.out.end - block * granule);
    std::copy_n(draft, count, out);

    const std::span places{launch.in[kLargePlaces].at<i32>(0), static_cast<size_t>(large_taps_)};
    const int64_t wanted = std::min(count, launch.frames - block / columns_ * granule);
    std::vector<int64_t> spoilt;
    int64_t next_sound = -1;  // the first sample from the run's start on that isn't zero
    for (int64_t next = 0; next < wanted; next += kRun) {
      throw_if_stopping();
      const int64_t first = std::min(next, granule - kRun);
      if (next_sound < first)
        next_sound = std::find_if(in + first, in + size_, [](T x) { return x != 0; }) - in;
      if (next_sound >= first + kRun + taps_ - 1) {
        std::fill_n(out + next, std::min(kRun, count - next), 0);
      } else if (least < 0 || !loops.reaches(draft + first, in + first, places,
                                             launch.in[kLargeSizes].at<T>(0), least)) {
        spoilt.push_back(next);
      }
    }
    in_parallel(std::ssize(spoilt), std::max<int64_t>(1, (1 << 17) / taps_), [&](Range runs) {
      for (const int64_t first : std::span{spoilt}.subspan(runs.begin, runs.size())) {
        weighted_sum(out + first, std::min(kRun, count - first), in + first, offsets,
                     launch.in[kReversedTaps].at<T>(0));
      }
    });
  }

  Reg type_;
  int64_t columns_;
  int64_t size_;
  int64_t taps_;
  int64_t large_taps_;
};

}  // namespace

Stream mended(Builder& graph, const FftBlocks& blocks, const FftFilter& filter) {
  const Reg type = blocks.samples.value.re->type;
  const int64_t size = blocks.samples.frame[1];
  const int64_t hop = size - std::ssize(filter.taps) + 1;
  const std::vector<double> reversed{filter.taps.rbegin(), filter.taps.rend()};
  const std::vector<i32> places = places_of_largest(reversed);
  std::vector<double> sizes;
  for (const i32 place : places) sizes.push_back(std::abs(reversed[place]));

  const auto whole = [&](const Stream& table) {
    return graph.input(table, Reach::whole(table.frame_size()));
  };
  const auto of_floats = [&](std::span<const double> numbers) {
    return whole(graph.table(numbers, type, {std::ssize(numbers)}));
  };
  std::vector<Input> inputs{graph.input(blocks.samples, Reach::blocks(hop, size)),
                            graph.input(blocks.draft, Reach::blocks(hop, size)),
                            of_floats(reversed),
                            whole(graph.table(std::make_shared<TableSource>(std::span{places}),
                                              DType::int32, {std::ssize(places)})),
                            of_floats(sizes),
                            of_floats(error_weights(filter, size, type))};
  const auto step = std::make_shared<MendStep>(std::move(inputs), blocks, std::ssize(reversed),
                                               std::ssize(places));
  // One column is in order already, and only its last block is cut short.
  const int64_t columns = blocks.samples.frame[0];
  if (columns == 1) return graph.step(step, {dtype_of(type), {1}, blocks.length});
  const Stream out = graph.step(step, {dtype_of(type), {columns, hop}, blocks.samples.length});
  return truncated(graph.view(out, {{{0, columns * hop}, {hop, 1}, {columns, hop}}}, out.length),
                   {columns}, blocks.length);
}

}  // namespace flowrun
