#include "kernels/sort/sort.hpp"

#include "kernels/common/records.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/permute/known_length.hpp"
#include "kernels/sort/rows.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

int64_t column_of(const Args& args, const Stream& in) {
  const Shape& frame = in.frame;
  if (!args.has("key")) {
    if (elements(frame) == 1) return 0;
    throw InputError{
        fmt::format("frames of {} need a 'key' to sort by, such as key: {}; or an 'axis', to sort "
                    "each line along it",
                    shape_text(frame), shape_text(Shape(frame.size(), 0)))};
  }
  const Field key = args["key"];
  if (in.record && key.is_scalar()) {
    const std::vector<std::string> names = in.record->names();
    const std::string word = key.text();
    const int64_t field = std::ranges::find(names, word) - names.begin();
    // A number is a number, even where a field is named so.
    if (word.find_first_not_of("0123456789+-*/() ") != std::string::npos) {
      if (field < std::ssize(names)) return field;
      key.refuse(fmt::format("there is no field '{}'{}", word, suggest(word, names)));
    }
  }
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

Stream sorted_frames(const Node& node, const Stream& in, const SortLines& how) {
  Builder& graph = node.graph;
  const SortBy by{column_of(node.args, in), how.descending, how.limit};
  if (how.indices) {
    node.result_meta.axes.clear();
    const Stream keys = in.record ? in.record->columns[by.column]
                                  : graph.view(in, {{{0, in.frame_size()}}, by.column}, in.length);
    return sorted_along(graph, keys, 0, how);
  }
  if (in.record && !in.record->is_plain) return sorted_records(graph, *in.record, by);
  return moving_frames(graph, in, [&](const Stream& frames) { return sorted(graph, frames, by); });
}

Stream sort_array(const Node& node, const Stream& in) {
  const Args& args = node.args;
  const int axis =
      args.has("axis") ? axis_of(args["axis"], in.frame.size() + 1, node.in().meta) : 0;
  SortLines how{args["descending"].flag(), args["indices"].flag()};
  if (args.has("limit")) how.limit = args["limit"].integer(axis > 0 ? 1 : 0);
  describe_sorted(node, axis, how.indices);
  if (axis > 0 && args.has("key")) args["key"].refuse("sorts whole frames, so axis must be 0");
  if (axis == 0 && (!args.has("axis") || args.has("key") || in.record))
    return sorted_frames(node, in, how);
  const bool needs_length = axis == 0 && in.frame_size() > 1;
  return sorted_along(
      node.graph, needs_length ? as_stream(node.graph, with_known_length(node)) : in, axis, how);
}

Stream lower(const Node& node) {
  return on_array(node.graph, node.in(), [&](const Stream& in) { return sort_array(node, in); });
}

}  // namespace

OpSpec sort_op() {
  return {
      "sort",
      "Sorts frames by a key, or each line along an axis. Equal keys keep their order, and NaN "
      "comes last.",
      Arity::one,
      {{"key", Takes::integers,
        "The column or field to sort by, or an index for each axis of a frame. Scalars need none."},
       {"axis", Takes::integer, "Without a `key`: `np.sort(x, axis)`."},
       {"indices", Takes::flag, "Gives the old places, as `np.argsort` does.", "false"},
       {"descending", Takes::flag, "Puts the greatest first.", "false"},
       {"limit", Takes::integer,
        "Keeps only so many of the first. For frames, that takes one pass."}},
      lower};
}

}  // namespace flowrun
