#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/transpose/permute.hpp"

namespace flowrun {
namespace {

Stream lower(const Node& node) {
  const Stream& in = node.in();
  const bool has_stream_axis = in.axis != StreamAxis::absent;
  const size_t rank = in.frame.size() + (has_stream_axis ? 1 : 0);
  std::vector<int> order;
  for (size_t axis = rank; axis-- > 0;) order.push_back(static_cast<int>(axis));
  if (const std::optional<Field> axes = node.args.find("axes")) {
    order = axes_of(*axes, rank);
    if (order.size() != rank) axes->refuse(fmt::format("list all {} axes", rank));
  }
  for (const int axis : order) node.result_meta.axes.push_back(node.in().meta.axis(axis));
  if (!has_stream_axis) {
    for (int& axis : order) ++axis;
    order.insert(order.begin(), 0);
  }
  Stream out = permuted(node.graph, in, order);
  if (order[0] == 0) out.axis = in.axis;
  return out;
}

}  // namespace

OpSpec transpose_op() {
  return {"transpose",
          "`x.transpose(axes)`, of any size. Axis 0 can move if its length is known at the start.",
          Arity::one,
          {{"axes", Takes::integers, "The old axes in their new order. By default, reversed."}},
          lower};
}

}  // namespace flowrun
