#include <array>
#include <cmath>

#include "kernels/common/records.hpp"
#include "kernels/common/tiled.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

// Python's slice.
struct Slice {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step;

  int64_t first(int64_t size) const { return place(start, size, step > 0 ? 0 : size - 1); }
  int64_t count(int64_t size) const {
    const int64_t distance = place(stop, size, step > 0 ? size : -1) - first(size);
    return std::max<int64_t>(0, ceil_div(step > 0 ? distance : -distance, std::abs(step)));
  }
  bool counts_from_the_front() const { return step > 0 && start.value_or(0) >= 0; }

  int64_t place(std::optional<int64_t> bound, int64_t size, int64_t fallback) const {
    if (!bound) return fallback;
    const int64_t shift = step > 0 ? 0 : 1;
    return std::clamp(*bound < 0 ? *bound + size : *bound, -shift, size - shift);
  }
};

Stream slice_frames(Builder& graph, const Stream& in, const Slice& slice) {
  constexpr int64_t kGapWorthSkipping = 4096;
  const int length = graph.lengths().derived(in.length, [=](Extent frames) {
    if (!frames.final && !slice.counts_from_the_front()) return Extent{};
    const bool complete =
        slice.counts_from_the_front() && slice.stop >= 0 && frames.count >= slice.stop;
    return Extent{slice.count(frames.count), frames.final || complete};
  });
  const std::optional<int64_t> known = graph.lengths().known(in.length);
  const bool loads_nothing = Program{std::array{in.value.re, in.value.im}}.inputs.empty();
  const bool streams = known ? slice.step > 0 || loads_nothing : slice.counts_from_the_front();
  const bool skips =
      slice.step > 1 && graph.is_seekable(in) &&
      bytes_of(in.dtype(), times(slice.step - 1, in.frame_size())) >= kGapWorthSkipping;
  if (!streams || skips) {
    return graph.pick(
        in, [=](int64_t frames) { return slice.first(frames); }, slice.step, false, length);
  }
  Access view = Access::dense(in.frame);
  view.offset = times(slice.first(known.value_or(kMaxElements)), in.frame_size());
  view.axes[0].stride = times(slice.step, in.frame_size());
  return graph.view(in, view, length);
}

Stream lower(const Node& node) {
  const auto bound = [&](const char* key) {
    return node.args.has(key) ? std::optional{node.args[key].integer()} : std::nullopt;
  };
  const Slice slice{bound("start"), bound("stop"), node.args["step"].integer()};
  if (slice.step == 0) node.args["step"].refuse("can't be zero");
  return on_array(node.graph, node.in(), [&](const Stream& in) {
    const int axis = axis_of(node.args["axis"], in.frame.size() + 1, node.in().meta);
    const std::optional<int64_t> extent =
        axis == 0 ? node.graph.lengths().known(in.length) : in.frame[axis - 1];
    node.keep_axes();
    node.result_meta.keep_quantity(node.in().meta);
    const bool is_placed = extent || slice.counts_from_the_front();
    const int64_t most = extent.value_or(kMaxElements);
    node.result_meta.slice(axis, is_placed ? static_cast<double>(slice.first(most)) : NAN,
                           static_cast<double>(slice.step), slice.count(most));
    if (extent) {
      const Stride entries{slice.first(most), slice.step, slice.count(most)};
      if (std::optional<Stream> out = sliced_tiles(node.graph, in, axis, entries)) return *out;
    }
    if (axis == 0) {
      return moving_frames(node.graph, in, [&](const Stream& frames) {
        return slice_frames(node.graph, frames, slice);
      });
    }
    const int64_t size = in.frame[axis - 1];
    if (slice.count(size) == 0)
      throw InputError{
          fmt::format("this leaves the frames empty, since axis {} has {} entries", axis, size)};
    return sliced(node.graph, in, axis, slice.first(size), slice.step, slice.count(size));
  });
}

}  // namespace

OpSpec slice_op() {
  return {"slice",
          "`x[start:stop:step]` along one axis. On axis 0 of a file, and on any axis of a chunked "
          "one, what is skipped is not read.",
          Arity::one,
          {{"start", Takes::integer, "The first entry; counted from the end if negative."},
           {"stop", Takes::integer, "The entry after the last."},
           {"step", Takes::integer, "May be negative.", "1"},
           {"axis", Takes::integer, "The axis to slice.", "0"}},
          lower};
}

}  // namespace flowrun
