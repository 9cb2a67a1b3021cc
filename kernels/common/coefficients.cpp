#include "kernels/common/coefficients.hpp"

#include <cmath>
#include <cstring>
#include <utility>

#include "kernels/common/text_table.hpp"
#include "runtime/expr/evaluator.hpp"
#include "runtime/io/formats/format.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

void flatten(const Field& field, size_t depth, Coefficients& into) {
  const bool is_list = field.item().form == Item::Form::list;
  if (is_list && into.re.empty() && depth == into.shape.size())
    into.shape.push_back(std::ssize(field.item().items));
  if (is_list != (depth < into.shape.size()) ||
      (is_list && into.shape[depth] != std::ssize(field.item().items))) {
    field.refuse("the rows are ragged: all must have the same length");
  }
  if (!is_list) return into.re.push_back(field.number());
  for (const Field& entry : field.list()) flatten(entry, depth + 1, into);
}

// Where the file holds each element.
Access order_of(const Header& header) {
  if (!header.fortran_order) return {};
  Access view{{}};
  for (int64_t stride = 1; const int64_t size : header.shape)
    view.axes.push_back({size, std::exchange(stride, stride * size)});
  return view;
}

Coefficients from_npy(std::string_view bytes) {
  const NextBytes next = bytes_from_start(bytes);
  const Header header = npy_format().read_header(next);
  if (header.packing == Packing::record) throw InputError{"it holds records, not an array"};
  const int64_t count = elements(header.shape);
  std::string data = next(bytes_of(header.dtype, count));
  const Buffer buffer{reinterpret_cast<u8*>(data.data()), 0, count, count};
  const auto decoded = [&](const Expr& part) {
    std::vector<double> numbers(part ? count : 0);
    if (numbers.empty()) return numbers;
    const CpuProgram program{
        Program{*seen_through(std::array{cast(part, Reg::f64)}, order_of(header), false)}};
    Evaluator{program, {&buffer, 1}}.store(0, count, DType::float64,
                                           reinterpret_cast<u8*>(numbers.data()));
    return numbers;
  };
  const Number number =
      Number::loaded({.value = 0, .dtype = header.dtype, .swapped = header.swapped});
  return {header.shape, decoded(number.re), decoded(number.im)};
}

Coefficients from_file(const Node& node, const Field& field) {
  const std::string path = node.job.folder / field.text();
  node.lowering.read_paths.push_back(path);
  const std::string bytes = field.blame([&] { return read_small_file(path); });
  try {
    return container_starting_with(bytes) == ".npy" ? from_npy(bytes) : parse_text_table(bytes);
  } catch (const InputError& error) {
    field.refuse(fmt::format("can't read '{}': {}", path, error.what()));
  }
}

}  // namespace

Coefficients load_coefficients(const Node& node, const Field& field) {
  Coefficients table;
  if (field.is_scalar()) {
    table = from_file(node, field);
  } else {
    flatten(field, 0, table);
  }
  if (table.re.empty() || table.shape.empty())
    field.refuse("the list is empty; it needs at least one number");
  const auto finite = [](double x) { return std::isfinite(x); };
  if (!std::ranges::all_of(table.re, finite) || !std::ranges::all_of(table.im, finite))
    field.refuse("every number must be finite");
  return table;
}

}  // namespace flowrun
