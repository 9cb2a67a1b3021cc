#include "kernels/expr/elementwise.hpp"
#include "kernels/expr/lookups.hpp"
#include "kernels/expr/units.hpp"
#include "kernels/ops.hpp"
#include "runtime/expr/formula.hpp"

namespace flowrun {
namespace {

using Form = Formula::Form;

bool uses_position(const Formula& part) {
  return (part.form == Form::name && part.text == "i") ||
         (part.form == Form::call && part.text == "index") ||
         std::ranges::any_of(part.args, uses_position);
}

// How a part of a formula depends on the phase of a complex signal.
enum class Phase : std::uint8_t { ignored, kept, changed };

Phase phase_in(const Formula& part, std::string_view signal) {
  if (part.form == Form::name) return part.text == signal ? Phase::kept : Phase::ignored;
  std::vector<Phase> of;
  for (const Formula& arg : part.args) of.push_back(phase_in(arg, signal));
  const Phase most = of.empty() ? Phase::ignored : std::ranges::max(of);
  const auto is = [&](std::initializer_list<std::string_view> texts) {
    return std::ranges::count(texts, part.text) > 0;
  };
  if (most == Phase::ignored || is({"abs", "isnan", "isinf", "isfinite"})) return Phase::ignored;
  if (part.form == Form::field && !is({"real", "imag"})) return Phase::ignored;
  if (is({"where"})) return std::max(of[1], of[2]);
  const bool scales = (is({"*"}) && std::ranges::min(of) == Phase::ignored) ||
                      (is({"/"}) && of[1] == Phase::ignored);
  return scales || part.form == Form::subscript || is({"+", "-", "round", "rint"}) ? most
                                                                                   : Phase::changed;
}

// A tone, be it computed or a second stream, moves a signal to a frequency that can't be known. So
// does anything but gain. The bins of a spectrum stay where they are.
bool retunes(const Node& node, const Formula& formula) {
  const auto streams = std::ranges::count(node.inputs, StreamAxis::present, &Stream::axis);
  if (streams > 1 || uses_position(formula)) return true;
  const size_t k = std::ranges::min_element(node.inputs, {}, &Stream::axis) - node.inputs.begin();
  return node.inputs[k].value.im && phase_in(formula, node.input_names[k]) == Phase::changed &&
         std::ranges::none_of(node.result_meta.axes, &Scale::is_frequency);
}

// The first axis of an input whose entries a lookup puts in other places.
size_t first_moved_axis(const Node& node, const Formula& part, size_t input) {
  const Stream& in = node.inputs[input];
  size_t first = in.frame.size() + 1;
  if (is_lookup(part, node.input_names) && part.args[0].text == node.input_names[input])
    first = indexes_frames(in, part) ? 0 : 1;
  for (const Formula& arg : part.args) first = std::min(first, first_moved_axis(node, arg, input));
  return first;
}

// Each axis is described by the first input that runs along it.
void keep_axes(const Node& node, const Formula& formula, const Stream& out) {
  const auto hidden = [](const Stream& stream) {
    return stream.axis == StreamAxis::absent ? 1U : 0U;
  };
  for (size_t k = 0; k < node.inputs.size(); ++k) {
    const Stream& in = node.inputs[k];
    const size_t end = first_moved_axis(node, formula, k);
    for (size_t axis = std::max<size_t>(end, hidden(in)); axis <= in.frame.size(); ++axis) {
      if (axis == 0 || in.meta.axis(axis - hidden(in)).is_time()) node.result_meta.forget_start();
    }
    for (size_t axis = hidden(in); axis < end; ++axis) {
      const bool runs_along = axis == 0 ? in.axis == out.axis
                                        : in.frame.size() == out.frame.size() &&
                                              in.frame[axis - 1] == out.frame[axis - 1];
      if (!runs_along) continue;
      const Scale known = node.result_meta.axis(axis - hidden(out));
      const Scale own = in.meta.axis(axis - hidden(in));
      Scale scale = known.unit == Scale::Unit::none ? own : known;
      scale.dimension = known.dimension.name.empty() ? own.dimension : known.dimension;
      node.result_meta.set_axis(axis - hidden(out), scale);
    }
  }
}

Stream lower(const Node& node) {
  const Field formula = node.args["expr"];
  const Formula parsed = formula.blame([&] { return parse_formula(formula.formula()); });
  const Stream out = formula.blame(
      [&] { return apply_formula(node, parsed, node.inputs, node.input_names, node.position); });
  keep_axes(node, parsed, out);

  if (retunes(node, parsed)) node.result_meta.forget_tuning();
  Stream result = with_result_dtype(node, out);
  if (result.dtype() != DType::boolean) keep_units(node, parsed);
  return result;
}

}  // namespace

OpSpec expr_op() {
  return {"expr",
          "Computes each element from an expression. The input is `x`, or `in: {a: left, b: "
          "right}` names several.",
          Arity::several,
          {{"expr", Takes::text, "Python's operators and NumPy's functions.", "", true},
           result_dtype_key()},
          lower};
}

}  // namespace flowrun
