#include "kernels/expr/lookups.hpp"

#include "kernels/common/lookup.hpp"

namespace flowrun {
namespace {

using Form = Formula::Form;

bool is_computed(const Formula& part, std::span<const std::string> inputs) {
  const auto is = [&](std::initializer_list<std::string_view> texts) {
    return std::ranges::count(texts, part.text) > 0;
  };
  if (part.form == Form::name) return is({"i"}) || std::ranges::count(inputs, part.text) > 0;
  return (part.form == Form::call && is({"index", "shape", "uniform", "normal"})) ||
         std::ranges::any_of(part.args,
                             [&](const Formula& arg) { return is_computed(arg, inputs); });
}

}  // namespace

bool is_lookup(const Formula& part, std::span<const std::string> inputs) {
  return part.form == Form::subscript &&
         std::any_of(part.args.begin() + 1, part.args.end(),
                     [&](const Formula& arg) { return is_computed(arg, inputs); });
}

bool uses_axes_of_frames(const Formula& part) {
  const bool is_one = part.form == Form::call && part.text == "index" && part.args.size() == 1 &&
                      part.args[0].text != "0";
  return is_one || std::ranges::any_of(part.args, uses_axes_of_frames);
}

void require_indices(const Builder& graph, const Stream& in, const Formula& lookup) {
  const std::string& name = lookup.args[0].text;
  const size_t given = lookup.args.size() - 1;
  if (indexes_frames(in, lookup) && in.axis != StreamAxis::absent) {
    if (graph.lengths().known(in.length)) return;
    throw InputError{fmt::format(
        "the length of '{}' isn't known at the start, so it can't be looked up; use take", name)};
  }
  if (given > in.frame.size())
    throw InputError{fmt::format("too many indices for frames of shape {}", shape_text(in.frame))};
  if (given < in.frame.size()) {
    throw InputError{fmt::format(
        "'{}' has frames of shape {}, so it needs {} computed indices, not {}; to pick along one "
        "axis, use take",
        name, shape_text(in.frame), in.frame.size(), given)};
  }
}

Number entry_at(Builder& graph, const Stream& in, std::span<const Number> indices,
                const Stream& grid) {
  const bool is_table = indices.size() > in.frame.size();
  const Shape shape = is_table ? concat({graph.lengths().guess(in.length)}, in.frame) : in.frame;
  Expr offset;
  for (size_t k = 0; k < shape.size(); ++k) {
    const DType dtype = indices[k].dtype;
    if (dtype == DType::boolean) {
      throw InputError{
          "an index must be an integer, not a mask; use where(m, x, 0) to replace elements, or "
          "select to drop frames"};
    }
    if (is_inexact(dtype)) {
      throw InputError{fmt::format(
          "an index must be an integer, not {}; compute it in a node of its own, with dtype: int64",
          name_of(dtype))};
    }
    const Expr at = checked_index(indices[k].re, shape[k]);
    offset = k == 0 ? at : offset * integer(shape[k]) + at;
  }
  const bool streams = !is_table && in.axis == StreamAxis::present;
  const Access first =
      streams ? Access{{{0, in.frame_size()}, {grid.frame_size(), 0}}} : Access{{{0, 0}}};
  return looked_up(graph, in, first, elements(shape), offset);
}

}  // namespace flowrun
