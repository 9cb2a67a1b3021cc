#include "kernels/common/lookup.hpp"

#include "kernels/common/views.hpp"
#include "runtime/io/table_source.hpp"

namespace flowrun {

Number looked_up(Builder& graph, const Stream& table, const Access& first, int64_t span,
                 const Expr& offset) {
  const DType dtype = table.dtype();
  const auto element = [&](int part) {
    // Every index into nothing is out of range, so it need only be checked.
    if (span == 0) return cast(offset, register_of(dtype));
    return lookup({graph.materialize(table).backing, dtype, part}, first, span, offset);
  };
  Number out = Number::data(dtype, element(0), is_complex(dtype) ? element(1) : Expr{});
  out.take_kind_of(table.value);
  return out;
}

Stream taken_within_frames(Builder& graph, const Stream& in, int axis, const Stream& entries) {
  const int64_t inner = elements_after(in.frame, axis);
  const int64_t span = in.frame[axis - 1] * inner;
  const Stream rows{{}, {entries.frame_size(), inner}, in.length};
  Expr offset = along_axis(graph, entries, rows, 1).re;
  if (inner > 1) offset = offset * integer(inner) + coordinate(rows.frame, 2);
  Shape frame = concat({in.frame.begin(), in.frame.begin() + axis - 1}, entries.frame);
  Stream out{looked_up(graph, in, {{{0, span}, {rows.frame_size(), 0}}}, span, offset),
             concat(frame, std::span{in.frame}.subspan(axis)), in.length};
  out.fused = {graph.site().node};
  return out;
}

Stream integer_table(Builder& graph, std::span<const int64_t> numbers) {
  return graph.table(std::make_shared<TableSource>(numbers), DType::int64, {std::ssize(numbers)});
}

bool is_too_long_to_hold(const Builder& graph, const Stream& in, int axis, int64_t size) {
  constexpr int64_t kAlwaysHeld = 1024;
  return axis > 0 && graph.lengths().known(in.length) != 0 &&
         times(size, elements_after(in.frame, axis)) >
             std::max(kAlwaysHeld, graph.site().grain.most);
}

}  // namespace flowrun
