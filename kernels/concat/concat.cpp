#include "kernels/common/joining.hpp"
#include "kernels/common/lookup.hpp"
#include "kernels/common/records.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/permute/known_length.hpp"
#include "kernels/permute/permute.hpp"
#include "runtime/base/voxels.hpp"

namespace flowrun {
namespace {

constexpr size_t kMostInputs = 64;

std::vector<Stream> as_streams(Builder& graph, std::vector<Stream> arrays) {
  for (Stream& in : arrays) in = as_stream(graph, in);
  return arrays;
}

void require_one_shape(const Node& node, std::span<const Stream> inputs, int axis) {
  for (size_t k = 1; k < inputs.size(); ++k) {
    Shape frame = inputs[k].frame;
    if (axis > 0 && axis <= std::ssize(frame)) frame[axis - 1] = inputs[0].frame[axis - 1];
    if (frame == inputs[0].frame) continue;
    throw InputError{fmt::format(
        "the inputs may differ only along axis {}, but '{}' has frames of {} and '{}' of {}", axis,
        node.input_names[0], shape_text(inputs[0].frame), node.input_names[k],
        shape_text(inputs[k].frame))};
  }
}

void keep_common_quantity(const Node& node) {
  Metadata common;
  common.keep_quantity(node.in().meta);
  for (const Stream& in : node.inputs) {
    Metadata own;
    own.keep_quantity(in.meta);
    std::erase_if(common.facts, [&](const auto& fact) {
      return !own.facts.contains(fact.first) || own.facts.at(fact.first) != fact.second;
    });
  }
  node.result_meta.keep_quantity(common);
}

// An axis keeps what all the inputs say of it. Of the joined one, that can be only a rate in time.
void keep_common_axes(const Node& node, int joined) {
  Metadata& meta = node.result_meta;
  node.keep_axes();
  keep_common_quantity(node);
  for (int axis = 0; axis < std::ssize(meta.axes); ++axis) {
    Scale& own = meta.axes[axis];
    const bool is_common = std::ranges::all_of(node.inputs, [&](const Stream& in) {
      const Scale other = in.meta.axis(axis);
      return other.unit == own.unit && other.step() == own.step() &&
             (axis == joined ? own.is_time() : other.start == own.start);
    });
    if (!is_common) own = {.dimension = own.dimension};
    if (axis != joined) continue;
    own.captures = nullptr;
    // Voxels of one size continue the first input's grid.
    std::shared_ptr<const Coordinate>& labels = own.dimension.coordinate;
    for (size_t k = 1; k < node.inputs.size(); ++k) {
      const auto next = node.inputs[k].meta.axis(axis).dimension.coordinate;
      labels = next && voxel_size(next.get()) == voxel_size(labels.get())
                   ? with_more_voxels(labels.get(), 0, std::ssize(next->values))
                   : nullptr;
    }
  }
  if (joined == 0 || node.in().meta.axis(joined).is_time()) meta.forget_start();
}

Stream joined_records(const Node& node, std::span<const Stream> inputs) {
  std::vector<Stream> words;
  const Fields& first = *inputs[0].record;
  for (const Stream& in : inputs) {
    if (in.record->names() != first.names() ||
        !std::ranges::equal(in.record->layout, first.layout, {}, &RecordField::dtype,
                            &RecordField::dtype))
      throw InputError{
          "records must have the same fields, in the same order and of the same types"};
    words.push_back(words_of(node.graph, *in.record));
  }
  Fields like = first;
  for (Stream& column : like.columns) column.value.resolution.reset();
  return from_words(node.graph, concatenated(node.graph, words, 0), like);
}

Stream joined(const Node& node) {
  Builder& graph = node.graph;
  std::vector<Stream> inputs = as_streams(graph, node.inputs);
  const int64_t count = std::ssize(inputs);
  const int axis = axis_of(node.args["axis"], inputs[0].frame.size() + 1, node.in().meta);
  require_one_shape(node, inputs, axis);
  keep_common_axes(node, axis);
  if (axis == 0) {
    inputs = as_streams(graph, with_known_lengths(node, {0, count - 1}));
    const bool are_records =
        std::ranges::all_of(inputs, [](const Stream& in) { return in.record != nullptr; });
    return are_records ? joined_records(node, inputs) : concatenated(graph, inputs, 0);
  }
  int64_t size = 0;
  for (const Stream& in : inputs) size += in.frame[axis - 1];
  if (!is_too_long_to_hold(graph, inputs[0], axis, size)) return concatenated(graph, inputs, axis);
  inputs = as_streams(graph, with_known_lengths(node, {0, count}));
  for (const Stream& in : inputs) graph.lengths().joined(inputs[0].length, in.length);
  if (graph.lengths().known(inputs[0].length) == 0) return concatenated(graph, inputs, axis);
  for (Stream& in : inputs) in = moved_axis(graph, in, axis, 0);
  return moved_axis(graph, concatenated(graph, inputs, 0), 0, axis);
}

Stream lower(const Node& node) {
  if (node.inputs.size() > kMostInputs)
    node.args["in"].refuse(fmt::format("concat takes at most {} inputs", kMostInputs));
  return on_array(node.graph, *std::ranges::min_element(node.inputs, {}, &Stream::axis),
                  [&](const Stream&) { return joined(node); });
}

}  // namespace

OpSpec concat_op() {
  return {"concat",
          "`np.concatenate(inputs, axis)`",
          Arity::several,
          {{"axis", Takes::integer, "The axis along which the inputs follow each other.", "0"}},
          lower};
}

}  // namespace flowrun
