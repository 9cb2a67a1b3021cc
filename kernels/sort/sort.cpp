#include "kernels/sort/sort.hpp"

#include "kernels/common/records.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

int64_t column_of(const Args& args, const Shape& frame) {
  if (!args.has("key")) {
    if (elements(frame) == 1) return 0;
    throw InputError{fmt::format("frames of {} need a 'key' to sort by, such as key: {}",
                                 shape_text(frame), shape_text(Shape(frame.size(), 0)))};
  }
  const Field key = args["key"];
  const Shape entry = key.integers();
  if (entry.size() != frame.size())
    key.refuse(frame.empty() ? "scalars are their own keys"
                             : fmt::format("frames of {} need one index for each of their axes",
                                           shape_text(frame)));
  int64_t column = 0;
  for (size_t axis = 0; axis < frame.size(); ++axis) {
    if (entry[axis] < -frame[axis] || entry[axis] >= frame[axis])
      key.refuse(fmt::format("{} is outside frames of {}", entry[axis], shape_text(frame)));
    column = column * frame[axis] + (entry[axis] + frame[axis]) % frame[axis];
  }
  return column;
}

// The fields have no one order, so the key's goes along with them.
Stream sorted_records(Builder& graph, const Fields& record, const SortBy& by) {
  const Stream& key = record.columns[by.column];
  if (is_complex(key.dtype())) throw InputError{"complex numbers have no order"};
  const Stream words = words_of(graph, record, {sorting_key(key, by.descending)});
  return from_words(graph, sorted(graph, words, {words.frame_size() - 1, false, by.limit}), record);
}

Stream lower(const Node& node) {
  node.keep_axes();
  node.result_meta.keep_quantity(node.in().meta);
  node.result_meta.set_axis(0, {});
  node.result_meta.forget_start();
  return on_array(node.graph, node.in(), [&](const Stream& in) {
    SortBy by{column_of(node.args, in.frame), node.args["descending"].flag()};
    if (node.args.has("limit")) by.limit = node.args["limit"].integer(0);
    if (in.record && !in.record->is_plain) return sorted_records(node.graph, *in.record, by);
    return moving_frames(node.graph, in,
                         [&](const Stream& frames) { return sorted(node.graph, frames, by); });
  });
}

}  // namespace

OpSpec sort_op() {
  return {"sort",
          "Sorts frames of any real type. Equal keys keep their order, and NaN comes last.",
          Arity::one,
          {{"key", Takes::integers,
            "The column to sort by, or an index for each axis of a frame. Scalars need none."},
           {"descending", Takes::flag, "Puts the greatest first.", "false"},
           {"limit", Takes::integer, "Keeps only so many of the first, found in one pass."}},
          lower};
}

}  // namespace flowrun
