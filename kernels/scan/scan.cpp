// A short line within a frame is run through at once. Otherwise a fold takes the totals of fixed
// blocks of rows, the host turns those into running totals, and a step runs through each block from
// the total before it.
#include <bit>

#include "kernels/common/columns.hpp"
#include "kernels/common/lookup.hpp"
#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "kernels/scan/scan_step.hpp"

namespace flowrun {
namespace {

using scan::By;

// In the order of the enum.
const std::vector<std::string>& scan_names() {
  static const std::vector<std::string> kNames{"sum", "prod", "min", "max"};
  return kNames;
}

Stream widened(const Stream& in, By by) {
  const Reg type =
      by > By::prod ? std::max(register_of(in.dtype()), Reg::i32) : register_to_fold(in);
  return in.dtype() == dtype_of(type)
             ? in
             : in.with(Number::data(dtype_of(type), cast(in.value.re, type)));
}

// The blocks fix the order of additions, so they depend on nothing but the shape.
Stream scan_reals(Builder& graph, const Stream& stream, By by, int axis) {
  constexpr int64_t kMostAtOnce = 1 << 16;
  const Stream in = widened(stream, by);
  const int64_t columns = elements_after(in.frame, axis);
  const int64_t size = axis > 0 ? in.frame[axis - 1] : scan::kEndless;
  const auto block = static_cast<int64_t>(std::bit_floor<u64>(
      std::clamp<int64_t>((1 << 15) / columns, columns <= kHugeRow ? 8 : 1, 1024)));
  if (size <= std::max(block, kMostAtOnce / columns))
    return scanned(graph, in, by, {columns, 1, size, size, size}, nullptr);
  const monoid::Pieces blocks{columns, 1, size, block, block};
  const Stream ends = ends_of(graph, in, by, blocks);
  return scanned(graph, in, by, blocks, &ends);
}

Stream scan_by_parts(const Stream& in, By by,
                     const std::function<Stream(const Stream&, By)>& of_reals) {
  const auto add = [&](const Stream& part) { return of_reals(part, By::sum); };
  if (by == By::sum) return by_parts(in, add);
  if (!in.value.im) return of_reals(in, by);
  if (by != By::prod) throw InputError{"complex numbers have no order; take abs(x) first"};
  return by_polar_parts(in, [&](const Stream& sizes) { return of_reals(sizes, by); }, add);
}

Stream running_totals(Builder& graph, const Stream& in, By by, int axis) {
  const auto of_tiles = [&](const Stream& tiles) {
    const int64_t rows = tiles.frame[0];
    return scan_by_parts(tiles, by, [&](const Stream& part, By how) {
      return scanned(graph, widened(part, how), how, {tiles.frame[1], 1, rows, rows, rows},
                     nullptr);
    });
  };
  if (std::optional<Stream> out = axis == 0 ? down_columns(graph, in, of_tiles) : std::nullopt)
    return *out;
  return scan_by_parts(
      in, by, [&](const Stream& part, By how) { return scan_reals(graph, part, how, axis); });
}

Stream scan_array(const Node& node, const Stream& in) {
  Builder& graph = node.graph;
  const int axis = axis_of(node.args["axis"], in.frame.size() + 1, node.in().meta);
  const auto by = static_cast<By>(std::ranges::find(scan_names(), node.args["by"].text()) -
                                  scan_names().begin());
  node.keep_axes();
  if (by == By::sum) node.result_meta.keep_units(node.in().meta);
  if (by > By::prod) node.result_meta.keep_quantity(node.in().meta);
  Stream out = running_totals(graph, in, by, axis);
  if (by == By::sum) {
    const int64_t terms =
        axis > 0 ? in.frame[axis - 1] : graph.lengths().known(in.length).value_or(kMaxElements);
    return as_sums_of(out, in.value, terms);
  }
  if (by == By::prod) return out;
  if (out.dtype() != in.dtype())
    return out.with(in.value.with_parts(cast(out.value.re, register_of(in.dtype())), {}));
  out.value.take_kind_of(in.value);
  return out;
}

}  // namespace

OpSpec scan_op() {
  return {"scan",
          "`np.cumsum`, `np.cumprod`, or the least or greatest so far.",
          Arity::one,
          {{"by", Takes::choice, "What to accumulate.", "sum", false, scan_names()},
           {"axis", Takes::integer, "The axis to run along.", "0"}},
          [](const Node& node) {
            return on_array(node.graph, node.in(),
                            [&](const Stream& in) { return scan_array(node, in); });
          }};
}

}  // namespace flowrun
