// The result is cut into hops. Each is the sum of one part of each of the last few windows.
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/reduce/fold.hpp"

namespace flowrun {
namespace {

// In elements.
struct Overlap {
  int64_t window;
  int64_t hop;
  int hops;  // the length of the result

  int64_t parts() const { return ceil_div(window, hop); }
};

// Frames of [count, hop], whose row k is part `first + k` of the window that many hops back.
Stream parts_of_windows(Builder& graph, const Stream& in, const Overlap& overlap, int64_t first,
                        int64_t count) {
  const auto [window, hop, hops] = overlap;
  Stream parts = graph.view(
      in, {{{0, window}, {count, hop - window}, {hop, 1}}, times(first, hop - window)}, hops, true);
  if ((first + count) * hop <= window) return parts;
  return masked(parts, index({{{0, 0}, {count, hop}, {hop, 1}}, first * hop}) < integer(window));
}

Stream summed(Builder& graph, const Stream& in, const Overlap& overlap) {
  constexpr int64_t kMostTerms = 16;
  const int64_t parts = overlap.parts();
  if (parts > kMostTerms) {
    const Stream sums = by_parts(
        parts_of_windows(graph, in, overlap, 0, parts),
        [&](const Stream& part) { return fold(graph, part, Fold::sum, {overlap.hop, parts}); });
    return is_inexact(in.dtype()) ? sums.with(to_float(sums.value, in.value.precision)) : sums;
  }
  Stream sums = parts_of_windows(graph, in, overlap, 0, 1);
  sums.value = apply_binary("+", sums.value, Number::constant(integer(0)));
  for (int64_t k = 1; k < parts; ++k)
    sums.value = apply_binary("+", parts_of_windows(graph, in, overlap, k, 1).value, sums.value);
  return sums;
}

Stream overlap_add(const Node& node, const Stream& in) {
  if (in.frame.empty()) throw InputError{"the frames must be windows, such as reshape makes"};
  Builder& graph = node.graph;
  const int64_t size = in.frame[0];
  const int64_t hop = node.args["hop"].integer(1);
  const Shape frame{in.frame.begin() + 1, in.frame.end()};
  const auto length = [&](int64_t each, int64_t last) {
    return graph.lengths().derived(in.length, [=](Extent windows) {
      if (windows.count == 0) return windows;
      const int64_t of_last = windows.final ? last : std::min(each, last);
      return Extent{times(windows.count - 1, each) + of_last, windows.final};
    });
  };
  const Overlap overlap{in.frame_size(), times(hop, elements(frame)),
                        length(1, ceil_div(size, hop))};

  node.keep_axes();
  std::vector<Scale>& scales = node.result_meta.axes;
  if (scales.size() > 1) scales.erase(scales.begin() + 1);
  if (!scales.empty()) scales[0] = scales[0].stretched(1, static_cast<double>(hop));
  // A guard zeroes loads, so the expression must be in a buffer.
  const Stream windows = in.backing >= 0 ? in : graph.materialize(in);
  return truncated(summed(graph, windows, overlap), frame, length(hop, size));
}

}  // namespace

OpSpec overlap_add_op() {
  return {"overlap_add",
          "Sums overlapping windows, which lie on axis 1, back into a stream.",
          Arity::one,
          {{"hop", Takes::integer, "Frames from the start of one window to the next.", "", true}},
          [](const Node& node) {
            return on_array(node.graph, node.in(),
                            [&](const Stream& in) { return overlap_add(node, in); });
          }};
}

}  // namespace flowrun
