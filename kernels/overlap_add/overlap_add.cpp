// The result is cut into hops. Each is the sum of one part of each of the last few windows.
#include "kernels/common/views.hpp"
#include "kernels/fold/fold.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

// In elements.
struct Overlap {
  int64_t window;
  int64_t hop;
  int hops;  // the length of the result
};

// The length that windows cover, if each starts `each` after the one before and has size `last`.
int length_of(Builder& graph, int windows, int64_t each, int64_t last) {
  return graph.lengths().derived(windows, [=](Extent seen) {
    if (seen.count == 0) return seen;
    const int64_t of_last = seen.final ? last : std::min(each, last);
    return Extent{times(seen.count - 1, each) + of_last, seen.final};
  });
}

// Frames of [count, hop], whose row k is part `first + k` of the window that many hops back.
Stream parts_of_windows(Builder& graph, const Stream& in, const Overlap& overlap, int64_t first,
                        int64_t count) {
  const auto [window, hop, hops] = overlap;
  Stream parts = graph.view(
      in, {{{0, window}, {count, hop - window}, {hop, 1}}, times(first, hop - window)}, hops, true);
  if ((first + count) * hop <= window) return parts;
  return masked(parts, index({{{0, 0}, {count, hop}, {hop, 1}}, first * hop}) < integer(window));
}

Stream sum_of_rows(Builder& graph, const Stream& rows) {
  return by_parts(rows, [&](const Stream& part) {
    return fold(graph, part, Fold::sum, {rows.frame[1], rows.frame[0]});
  });
}

// Each `count` windows summed into a longer one.
Stream merged_windows(Builder& graph, const Stream& in, int64_t hop, int64_t count) {
  const int64_t window = in.frame_size();
  const int64_t longer = window + (count - 1) * hop;
  const Stream rows = graph.view(in, {{{0, count * window}, {count, window - hop}, {longer, 1}}},
                                 graph.lengths().scaled(in.length, 1, count), true);
  const Expr place = index({{{0, 0}, {count, -hop}, {longer, 1}}});
  return sum_of_rows(graph, masked(rows, (integer(0) <= place) & (place < integer(window))));
}

// Each hop takes as long as a window has parts, even where there are few windows to take them
// from. So windows with many parts are first merged into fewer, with longer hops.
constexpr int64_t kMostParts = 256;
constexpr int64_t kMergedAtOnce = 64;

Stream summed(Builder& graph, const Stream& in, int64_t hop) {
  constexpr int64_t kMostTerms = 16;
  const int64_t parts = ceil_div(in.frame_size(), hop);
  if (parts > kMostParts) {
    const Stream fewer = graph.cache_if_costly(merged_windows(graph, in, hop, kMergedAtOnce));
    return summed(graph, fewer, hop * kMergedAtOnce);
  }
  const Overlap overlap{in.frame_size(), hop, length_of(graph, in.length, 1, parts)};
  if (parts > kMostTerms) return sum_of_rows(graph, parts_of_windows(graph, in, overlap, 0, parts));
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

  node.keep_axes();
  std::vector<Scale>& scales = node.result_meta.axes;
  if (scales.size() > 1) scales.erase(scales.begin() + 1);
  if (!scales.empty()) scales[0] = scales[0].stretched(1, static_cast<double>(hop));
  // A guard zeroes loads, so the expression must be in a buffer.
  const Stream windows = in.backing >= 0 ? in : graph.materialize(in);
  Stream sums = summed(graph, windows, times(hop, elements(frame)));
  if (is_inexact(in.dtype())) sums = sums.with(to_float(sums.value, in.value.precision));
  sums = as_sums_of(sums, in.value, ceil_div(size, hop));
  sums.value.precision =
      sums.value.known_resolution().is_too_fine_for_float32() ? Reg::f64 : in.value.precision;
  return truncated(sums, frame, length_of(graph, in.length, hop, size));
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
