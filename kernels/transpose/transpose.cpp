#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/permute/known_length.hpp"
#include "kernels/permute/permute.hpp"

namespace flowrun {
namespace {

Stream lower(const Node& node) {
  const Stream& in = node.in();
  const bool has_stream_axis = in.axis != StreamAxis::absent;
  const size_t rank = in.frame.size() + (has_stream_axis ? 1 : 0);
  std::vector<int> order;
  for (size_t axis = rank; axis-- > 0;) order.push_back(static_cast<int>(axis));
  if (const std::optional<Field> axes = node.args.find("axes")) {
    order = axes_of(*axes, rank, node.in().meta);
    if (order.size() != rank) axes->refuse(fmt::format("list all {} axes", rank));
  }
  for (const int axis : order) node.result_meta.axes.push_back(node.in().meta.axis(axis));
  node.result_meta.keep_quantity(node.in().meta);
  // Only its rate would tell later ops which axis is time.
  if (rank > 0 && order[0] != 0 && !node.in().meta.axis(0).is_time())
    node.result_meta.forget_start();
  if (!has_stream_axis) {
    for (int& axis : order) ++axis;
    order.insert(order.begin(), 0);
  }
  const Stream matrix = order[0] == 0 ? in : with_known_length(node);
  Stream out = permuted(node.graph, matrix, order);
  if (order[0] == 0) {
    out.axis = in.axis;
  } else if (rank == 2 && in.axis == StreamAxis::present) {
    out.transposes = std::make_shared<Transposition>(Transposition{matrix, node.position});
  }
  return out;
}

}  // namespace

OpSpec transpose_op() {
  return {"transpose",
          "`x.transpose(axes)`, of any size.",
          Arity::one,
          {{"axes", Takes::integers, "The old axes in their new order. By default, reversed."}},
          lower};
}

}  // namespace flowrun
