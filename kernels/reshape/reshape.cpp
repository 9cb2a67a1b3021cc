#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

bool ends_with(const Shape& shape, const Shape& end) {
  return shape.size() >= end.size() && std::equal(end.rbegin(), end.rend(), shape.rbegin());
}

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

Stream lower(const Node& node) {
  return on_array(node.graph, node.in(), [&](const Stream& in) {
    const Shape frame = node.args["frame"].integers(1);
    const Tail tail = tail_of(node.args);
    if (node.args.has("hop"))
      return windows(node.graph, in, frame, node.args["hop"].integer(1), tail);
    const bool keeps_channels = in.frame_size() == 1 || in.frame_size() == elements(frame) ||
                                ends_with(frame, in.frame) ||
                                (!frame.empty() && ends_with(in.frame, frame));
    if (!node.args["flatten"].flag() && !keeps_channels) {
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
