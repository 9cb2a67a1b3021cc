#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

Extent count_windows(Extent frames, int64_t size, int64_t hop, Tail tail) {
  const int64_t whole = frames.count < size ? 0 : (frames.count - size) / hop + 1;
  const int64_t covered = whole == 0 ? 0 : std::max((whole - 1) * hop + size, whole * hop);
  const bool has_tail = frames.final && covered < frames.count;
  if (has_tail && tail == Tail::error) {
    throw InputError{fmt::format(
        "{} frames don't end with a whole window, since {} are left over; set tail to drop or pad",
        frames.count, frames.count - covered)};
  }
  return {whole + (has_tail && tail == Tail::pad ? 1 : 0), frames.final};
}

// `frame` is the window's shape, with or without the input's frame at its end.
Stream windows(Builder& graph, const Stream& in, Shape frame, int64_t hop, Tail tail) {
  if (frame.size() <= in.frame.size() || !ends_with(frame, in.frame))
    frame = concat(frame, in.frame);
  const int64_t size = elements(frame) / in.frame_size();
  const int length = graph.lengths().derived(
      in.length, [=](Extent frames) { return count_windows(frames, size, hop, tail); });
  Access view = Access::dense(frame);
  view.axes[0].stride = times(hop, in.frame_size());
  return graph.view(in, view, length, tail == Tail::pad);
}

// The scale of the stream and its next axes run together, if they make one even sequence.
Scale merged_scale(const Metadata& meta, std::span<const int64_t> sizes) {
  Scale scale = meta.axis(0);
  for (size_t k = 0; k < sizes.size(); ++k) {
    scale = scale.stretched(1, static_cast<double>(sizes[k]));
    const Scale inner = meta.axis(k + 1);
    if (sizes[k] == 1) continue;
    if (inner.unit != scale.unit || std::abs(inner.step() / scale.step() - 1) > 1e-12) return {};
    scale.start += inner.start;
    scale.dimension = {};
  }
  return scale;
}

// The last axes stay as they were. Those before them are cut from the stream's.
std::vector<Scale> scales_after(const Metadata& meta, const Shape& old, const Shape& frame,
                                std::optional<int64_t> hop) {
  const auto [old_end, end] = std::mismatch(old.rbegin(), old.rend(), frame.rbegin(), frame.rend());
  const std::span<const int64_t> merged{old.begin(), old_end.base()};
  const std::span<const int64_t> cut{frame.begin(), end.base()};
  const Scale step = merged_scale(meta, merged);
  const auto of = [&](size_t first) {
    return step.stretched(static_cast<double>(elements(cut.subspan(first))));
  };
  std::vector<Scale> scales{hop ? step.stretched(static_cast<double>(*hop))
                            : elements(merged) == elements(cut) ? meta.axis(0)
                                                                : of(0)};
  for (size_t k = 1; k <= cut.size(); ++k) {
    const Scale within = of(k);
    scales.push_back({within.unit, 0, within.span, within.count});
  }
  for (size_t k = merged.size(); k < old.size(); ++k) scales.push_back(meta.axis(k + 1));
  return scales;
}

Stream lower(const Node& node) {
  node.result_meta.keep_quantity(node.in().meta);
  return on_array(node.graph, node.in(), [&](const Stream& in) {
    const Shape frame = node.args["frame"].integers(1);
    const Tail tail = tail_of(node.args);
    if (node.args.has("hop")) {
      const int64_t hop = node.args["hop"].integer(1);
      Stream out = windows(node.graph, in, frame, hop, tail);
      node.result_meta.axes = scales_after(node.in().meta, in.frame, out.frame, hop);
      return out;
    }
    node.result_meta.axes = scales_after(node.in().meta, in.frame, frame, {});
    if (!node.args["flatten"].flag() && !keeps_channels(in.frame, frame)) {
      node.args["frame"].refuse(
          fmt::format("going from frames of {} to {} mixes channels with time; set flatten: true "
                      "if that is meant",
                      shape_text(in.frame), shape_text(frame)));
    }
    return regrouped(node.graph, in, frame, tail);
  });
}

}  // namespace

OpSpec reshape_op() {
  return {"reshape",
          "`x.reshape(-1, *frame)`, or overlapping windows.",
          Arity::one,
          {{"frame", Takes::integers, "The new shape of a frame, or a window's length.", "", true},
           {"hop", Takes::integer, "Makes windows on axis 1 that start this many frames apart."},
           {"flatten", Takes::flag, "Allows mixing channels with time.", "false"},
           tail_key()},
          lower};
}

}  // namespace flowrun
