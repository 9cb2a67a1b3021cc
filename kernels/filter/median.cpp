#include "kernels/filter/median.hpp"

#include <bit>

#include "embedded/sliding_median.hpp"
#include "kernels/common/lags.hpp"
#include "kernels/filter/sliding_median.hpp"
#include "runtime/base/stop.hpp"
#include "runtime/io/table_source.hpp"

namespace flowrun {
namespace {

// Of a box's entries from its first, in an array of such frames.
std::vector<i64> offsets_in(const Shape& frame, const Shape& box) {
  Access view = Access::dense(frame);
  for (size_t axis = 1; axis < box.size(); ++axis) view.axes[axis].size = box[axis];
  std::vector<i64> offsets(elements(box));
  for (int64_t k = 0; k < std::ssize(offsets); ++k) offsets[k] = view.at(k);
  return offsets;
}

// Batcher's merge exchange (Knuth's algorithm 5.2.2M). An expression keeps only the comparisons
// that its value depends on, and a NaN passes through each of them.
Expr middle_of(std::vector<Expr> values) {
  const size_t count = values.size();
  const size_t top = std::bit_ceil(count) / 2;
  for (size_t p = top; p > 0; p /= 2) {
    for (size_t q = top, r = 0, distance = p; distance > 0; distance = q - p, q /= 2, r = p) {
      for (size_t k = 0; k + distance < count; ++k) {
        if ((k & p) != r) continue;
        const Expr least = binary(Op::min, values[k], values[k + distance]);
        values[k + distance] = binary(Op::max, values[k], values[k + distance]);
        values[k] = least;
      }
    }
  }
  return values[count / 2];
}

Stream by_comparisons(Builder& graph, const Stream& in, const Shape& window,
                      const StreamType& type) {
  std::vector<Expr> values;
  for (const i64 offset : offsets_in(in.frame, window))
    values.push_back(box_at(graph, in, offset, type.frame, type.length).value.re);
  const Stream like = box_at(graph, in, 0, type.frame, type.length);
  return graph.materialize(like.with(like.value.with_parts(middle_of(std::move(values)), {})));
}

class SlidingStep final : public Step {
 public:
  SlidingStep(Builder& graph, const Stream& in, const Shape& window, const Shape& frame)
      : coding_{coding_of(in.dtype())}, bits_{info(in.dtype()).bits} {
    constexpr int64_t kRunsWorthAHeap = 4;
    const int axis = static_cast<int>(std::ranges::max_element(window) - window.begin());
    Shape face = window;
    face[axis] = 1;
    sliding_ = {.size = window[axis],
                .face = elements(face),
                .rank = std::ssize(window),
                .length = axis == 0 ? 0 : frame[axis - 1],
                .inner = elements(std::span{frame}.subspan(axis)),
                .in_stride = elements_after(in.frame, axis),
                .run = kRunsWorthAHeap * window[axis]};
    std::vector<i64> table = offsets_in(in.frame, face);
    for (int k = static_cast<int>(frame.size()); k >= 0; --k)
      table.insert(table.end(),
                   {k == 0 ? kMaxElements : frame[k - 1], elements_after(in.frame, k)});
    const auto source = std::make_shared<TableSource>(std::span<const i64>{table});
    granule = elements(frame);
    inputs = {graph.input(in, {granule, in.frame_size(), 0, times(window[0], in.frame_size())}),
              graph.input(graph.table(source, DType::int64, {std::ssize(table)}),
                          Reach::whole(std::ssize(table)))};
    hints.cost = 300 * static_cast<double>(sliding_.face);
  }

  int64_t workspace(int64_t capacity, Place place) const override {
    return heap_bytes() * (place == Place::cpu ? 1 : sliding_.heaps(std::max(capacity, granule)));
  }

  // One thread takes whole lines, so it fills a heap less often.
  Kernel cpu_kernel(int64_t) const override {
    Sliding sliding = sliding_;
    sliding.run *= 256;
    return with_word([&]<class Word>(Word) -> Kernel {
      return [sliding, order = Order<Word>{coding_}](const Launch& launch) {
        for (i64 item = 0; item < sliding.items(launch.out.end - launch.out.begin); ++item) {
          throw_if_stopping();
          sliding.slide(order, launch.in[0], launch.in[1].at<i64>(0), launch.out, item,
                        launch.work);
        }
      };
    });
  }

  std::string cuda_source() const override {
    return embedded::sliding_median + fmt::format(R"(
FLOWRUN_KERNEL(slide, 2) {{
  constexpr Sliding kSliding{{{}, {}, {}, {}, {}, {}, {}}};
  const Order<u{}> order{{{{{}UL, {}UL}}}};
  const i64 outputs = call.out.end - call.out.begin;
  const i64 heaps = kSliding.heaps(outputs);
  for (i64 heap = thread_number(); heap < heaps; heap += thread_count()) {{
    for (i64 item = heap; item < kSliding.items(outputs); item += heaps) {{
      kSliding.slide(order, call.in[0], call.in[1].at<i64>(0), call.out, item,
                     call.work + heap * {});
    }}
  }}
}}
)",
                                                  sliding_.size, sliding_.face, sliding_.rank,
                                                  sliding_.length, sliding_.inner,
                                                  sliding_.in_stride, sliding_.run, bits_,
                                                  coding_.flip, coding_.infinity, heap_bytes());
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, slide = module.function("slide")](const Launch& launch) {
      slide(launch, sliding_.heaps(launch.out.end - launch.out.begin));
    };
  }

 private:
  template <class Use>
  auto with_word(Use use) const -> decltype(use(u8{})) {
    return bits_ == 8    ? use(u8{})
           : bits_ == 16 ? use(u16{})
           : bits_ == 32 ? use(u32{})
                         : use(u64{});
  }

  int64_t heap_bytes() const {
    return sliding_.size * sliding_.face *
           with_word([]<class Word>(Word) { return MedianHeap<Word>::kBytesForAKey; });
  }

  Coding coding_;
  int bits_;
  Sliding sliding_{};
};

}  // namespace

Stream running_median(Builder& graph, const Stream& in, const Shape& window) {
  StreamType type{in.dtype(), in.frame, shortened(graph, in.length, window[0] - 1)};
  for (size_t axis = 1; axis < window.size(); ++axis) type.frame[axis - 1] -= window[axis] - 1;
  // Comparisons fill vectors, but their number grows faster than the window. A heap takes in one
  // face of it for each output.
  constexpr int64_t kMostCompared = 125;
  constexpr int64_t kLongestSideCompared = 36;
  const Stream held = graph.materialize(in);
  if (elements(window) <= kMostCompared && std::ranges::max(window) <= kLongestSideCompared)
    return by_comparisons(graph, held, window, type);
  Stream out = graph.step(std::make_shared<SlidingStep>(graph, held, window, type.frame), type);
  out.value.take_kind_of(in.value);
  return out;
}

}  // namespace flowrun
