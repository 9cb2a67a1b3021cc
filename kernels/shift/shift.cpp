#include <cmath>

#include "kernels/common/lags.hpp"
#include "kernels/ops.hpp"
#include "kernels/shift/shift_step.hpp"
#include "runtime/expr/formula.hpp"

namespace flowrun {
namespace {

EarlyResult listed_shifts(const Field& field) {
  if (field.is_scalar()) return {{}, {static_cast<double>(field.integer())}};
  const Shape list = field.integers();
  return {{std::ssize(list)}, {list.begin(), list.end()}};
}

// By NumPy's broadcasting, for as many of a frame's elements as it takes for them to repeat.
std::vector<int64_t> shifts_of(const Node& node, const Shape& frame) {
  const Field field = node.args["by"];
  const EarlyResult listed = node.inputs.size() > 1 ? EarlyResult{} : listed_shifts(field);
  const auto& [given_shape, values] = node.inputs.size() > 1 ? node.early(field) : listed;
  Shape shape = concat(Shape(frame.size(), 1), given_shape);
  while (shape.size() > frame.size() && shape[0] == 1) shape.erase(shape.begin());
  if (shape.size() > frame.size() || !std::ranges::equal(shape, frame, [](int64_t own, int64_t n) {
        return own == n || own == 1;
      })) {
    field.refuse(
        fmt::format("expected one value, or one for each channel of {}, but its shape is {}",
                    shape_text(frame), shape_text(given_shape)));
  }
  for (const double value : values) {
    if (value != std::floor(value) || std::abs(value) > kMaxElements)
      field.refuse(fmt::format("{} is not a whole number of frames; use round(x)", value));
  }
  Access spread = Access::dense(shape);
  spread.axes[0].stride = shape == frame ? elements(frame) : 0;  // so that it simplifies
  for (size_t k = 0; k < frame.size(); ++k)
    spread.axes[k + 1] = {frame[k], shape[k] == 1 ? 0 : spread.axes[k + 1].stride};
  const auto repeating =
      std::ranges::find_if(shape, [](int64_t n) { return n != 1; }) - shape.begin();
  std::vector<int64_t> by(elements(std::span{frame}.subspan(repeating)));
  spread = spread.simplified();
  for (int64_t k = 0; k < std::ssize(by); ++k) by[k] = static_cast<int64_t>(values[spread.at(k)]);
  return by;
}

Stream covered_frames(const Node& node, const Stream& in, std::vector<int64_t> by) {
  const int64_t before = std::max<int64_t>(0, std::ranges::max(by));
  const int64_t lost = before - std::min<int64_t>(0, std::ranges::min(by));
  for (int64_t& one : by) one -= before;
  node.result_meta.slice(0, static_cast<double>(before), 1);
  return shifted(node.graph, in, by, shortened(node.graph, in.length, lost));
}

Stream shift(const Node& node, const Stream& in) {
  Builder& graph = node.graph;
  std::vector<int64_t> by = shifts_of(node, in.frame);
  if (const std::optional<int64_t> frames = graph.lengths().known(in.length)) {
    for (int64_t& one : by) one = std::clamp(one, -*frames, *frames);
  }
  node.keep_axes();
  node.result_meta.keep_quantity(node.in().meta);
  // Delays that differ between channels change the dispersion that has been taken out.
  if (std::ranges::min(by) != std::ranges::max(by)) node.result_meta.facts.erase("refdm");
  const Field fill = node.args["fill"];
  if (fill.text() == "drop") return covered_frames(node, in, std::move(by));
  // The samples leave the captures that they were taken in.
  if (node.in().meta.axis(0).captures && std::ranges::any_of(by, std::identity{})) {
    node.result_meta.forget_start();
    node.result_meta.forget_tuning();
    node.result_meta.axes[0].captures = nullptr;
  }
  Stream out = shifted(graph, in, by, in.length);
  if (fill.number() == 0) return out;
  // Ones that are shifted likewise show the gaps, also before the stream's length is known.
  const Stream ones{Number::data(DType::boolean, truth(true)), in.frame, in.length};
  return out.with(chosen(shifted(graph, ones, by, in.length).value.re, out.value,
                         evaluate(parse_formula(fill.formula()), {})));
}

}  // namespace

OpSpec shift_op() {
  return {"shift",
          "`y[t] = x[t - by]` along axis 0.",
          Arity::one,
          {{"by", Takes::node,
            "Frames to delay by: an integer, a list with one for each channel, or the name of a "
            "node that gives those, which is computed first.",
            "", true},
           {"fill", Takes::text,
            "The value where a channel has no frame. `drop` keeps only the frames that every "
            "channel covers.",
            "0"}},
          [](const Node& node) {
            return on_array(node.graph, node.in(),
                            [&](const Stream& in) { return shift(node, in); });
          }};
}

}  // namespace flowrun
