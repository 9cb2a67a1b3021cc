#include <cmath>
#include <filesystem>

#include "kernels/common/coefficients.hpp"
#include "kernels/common/lookup.hpp"
#include "kernels/common/records.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/permute/known_length.hpp"
#include "kernels/permute/permute.hpp"
#include "kernels/take/frames.hpp"
#include "runtime/base/voxels.hpp"

namespace flowrun {
namespace {

// Indices that the job itself gives.
struct Listed {
  Shape shape;
  std::vector<int64_t> entries;
};

Coefficients numbers_of(const Node& node, const Field& field) {
  const bool is_one_number = field.is_scalar() && field.text().find_first_not_of(
                                                      "0123456789.+-*/() ") == std::string::npos;
  if (is_one_number) return {{}, {static_cast<double>(field.integer())}};
  if (std::error_code unreadable;
      field.is_scalar() && !std::filesystem::exists(node.job.folder / field.text(), unreadable))
    field.refuse(fmt::format("no node or file is named '{}'", field.text()));
  return read_coefficients(node, field);
}

Listed listed_indices(const Node& node, int64_t size) {
  const Field field = node.args["indices"];
  const Coefficients numbers = numbers_of(node, field);
  Listed listed{numbers.shape, {}};
  for (const double number : numbers.re) {
    if (number != std::floor(number) || !numbers.im.empty())
      field.refuse(fmt::format("{} is not a whole number", number));
    if (number < -static_cast<double>(size) || number >= static_cast<double>(size))
      field.refuse(fmt::format("index {} is out of range for {} entries", number, size));
    listed.entries.push_back(static_cast<int64_t>(number) + (number < 0 ? size : 0));
  }
  return listed;
}

void require_integers(const Field& field, DType dtype) {
  if (dtype == DType::boolean)
    field.refuse("must be integers; to keep what a mask marks, use select");
  if (is_inexact(dtype))
    field.refuse(fmt::format("must be integers, not {}; give that node a dtype", name_of(dtype)));
}

// The indices' axes stand in place of the one that they index.
void describe_axes(const Node& node, int axis, size_t rank, const Listed* listed) {
  Metadata& meta = node.result_meta;
  const Scale old = node.in().meta.axis(axis);
  node.keep_axes();
  meta.keep_quantity(node.in().meta);
  if (axis == 0 || old.is_time()) meta.forget_start();
  if (old.captures) meta.forget_tuning();
  meta.set_axis(axis, {});
  meta.axes.resize(std::max<size_t>(meta.axes.size(), axis + 1));
  meta.axes.erase(meta.axes.begin() + axis);
  meta.axes.insert(meta.axes.begin() + axis, rank, Scale{});
  if (listed == nullptr) {
    for (size_t k = 0; k < rank; ++k) meta.axes[axis + k] = node.inputs[1].meta.axis(k);
  } else if (rank == 1) {
    Dimension& kept = meta.axes[axis].dimension = old.dimension;
    if (!kept.coordinate) return;
    const auto picked = std::make_shared<Coordinate>(*kept.coordinate);
    picked->values.clear();
    if (listed->entries.size() > 1) picked->attributes.erase(kVoxelSize);
    for (const int64_t entry : listed->entries)
      picked->values.push_back(kept.coordinate->values[entry]);
    kept.coordinate = picked;
  }
}

Stream along_axis_0(Builder& graph, const Stream& table, const Stream& indices) {
  const Stream rows = as_stream(graph, indices);
  const Stream flat = reshaped(rows, {}, graph.lengths().scaled(rows.length, rows.frame_size()));
  const auto take = [&](const Stream& frames) { return taken_frames(graph, frames, flat); };
  const bool is_scalar = indices.axis == StreamAxis::absent && indices.frame.empty();
  if (rows.frame.empty() && !is_scalar) return moving_frames(graph, table, take);
  Stream out = reshaped(take(table), concat(rows.frame, table.frame), rows.length);
  if (is_scalar) out.axis = StreamAxis::absent;
  return out;
}

// The entries have no stream axis.
Stream along_an_axis_of_frames(const Node& node, const Stream& in, int axis,
                               const Stream& entries) {
  Builder& graph = node.graph;
  const int64_t size = in.frame[axis - 1];
  if (!is_too_long_to_hold(graph, in, axis, std::max(size, entries.frame_size())))
    return taken_within_frames(graph, in, axis, entries);
  const Stream whole = as_stream(graph, with_known_length(node));
  if (graph.lengths().known(whole.length) == 0)
    return taken_within_frames(graph, in, axis, entries);
  const Stream flat = reshaped(entries, {}, graph.lengths().fixed(entries.frame_size()));
  const Stream out =
      moved_axis(graph, taken_frames(graph, moved_axis(graph, whole, axis, 0), flat), 0, axis);
  const Shape leading = concat({in.frame.begin(), in.frame.begin() + axis - 1}, entries.frame);
  return reshaped(out, concat(leading, std::span{in.frame}.subspan(axis)), out.length);
}

Stream entries_from_a_node(const Node& node, int64_t size) {
  Builder& graph = node.graph;
  const Stream indices = as_one_frame(graph, with_known_lengths(node, {1, 2})[1]);
  if (indices.frame_size() == 0)
    node.args["indices"].refuse("there are none, and a frame may not be empty");
  Stream entries = indices.with(Number::data(DType::int64, checked_index(indices.value.re, size)));
  entries.fused.insert(node.position);
  return graph.materialize(entries);
}

Stream take(const Node& node, const Stream& given) {
  Builder& graph = node.graph;
  const int axis = axis_of(node.args["axis"], given.frame.size() + 1, node.in().meta);
  const Stream in = axis == 0 ? as_stream(graph, with_known_length(node)) : given;
  const int64_t size = axis == 0 ? graph.lengths().guess(in.length) : in.frame[axis - 1];
  Stream indices;
  if (node.inputs.size() > 1) {
    indices = node.inputs[1];
    require_integers(node.args["indices"], indices.dtype());
    describe_axes(node, axis, indices.frame.size() + (indices.axis == StreamAxis::absent ? 0 : 1),
                  nullptr);
    if (axis > 0) indices = entries_from_a_node(node, size);
  } else {
    const Listed listed = listed_indices(node, size);
    describe_axes(node, axis, listed.shape.size(), &listed);
    indices = integer_table(graph, listed.entries);
    indices.frame = listed.shape;
  }
  return axis == 0 ? along_axis_0(graph, in, indices)
                   : along_an_axis_of_frames(node, in, axis, indices);
}

Stream lower(const Node& node) {
  const Stream in = as_stream(node.graph, node.in());
  // A stream of indices gives a stream, whatever they index.
  const bool follows_indices = node.inputs.size() > 1 &&
                               node.inputs[1].axis == StreamAxis::present &&
                               axis_of(node.args["axis"], in.frame.size() + 1, node.in().meta) == 0;
  if (follows_indices) return take(node, in);
  return on_array(node.graph, node.in(), [&](const Stream& array) { return take(node, array); });
}

}  // namespace

OpSpec take_op() {
  return {"take",
          "`np.take(x, indices, axis)`, of any size and in any order.",
          Arity::one,
          {{"indices", Takes::node,
            "Integers, counted from the end if negative: a list, a file, or the name of a node.",
            "", true},
           {"axis", Takes::integer, "The axis that they index.", "0"}},
          lower};
}

}  // namespace flowrun
