#include "kernels/kernel/table.hpp"

#include <fcntl.h>

#include <cmath>

#include "kernels/common/coefficients.hpp"
#include "kernels/permute/permute.hpp"
#include "runtime/base/text.hpp"
#include "runtime/expr/formula.hpp"
#include "runtime/io/formats/format.hpp"
#include "runtime/io/table_source.hpp"

namespace flowrun {
namespace {

TableMaker npy_table(const std::string& path) {
  const File file = File::open(path, O_RDONLY);
  int64_t offset = 0;
  const Header header = npy_format().read_header([&, next = bytes_from_start(file)](size_t count) {
    offset += static_cast<int64_t>(count);
    return next(count);
  });
  if (header.packing == Packing::record)
    throw InputError{fmt::format("'{}' holds records; save each field as a table", path)};
  const int64_t bytes = bytes_of(header.dtype, elements(header.shape));
  if (bytes == 0 || offset + bytes > file.size())
    throw InputError{fmt::format("'{}' is empty or truncated", path)};
  const auto source = std::make_shared<FileSource>(
      std::vector<FileSource::Part>{{path, offset, bytes}}, IoMode::buffered);
  return [header, source](Builder& graph, Reg) {
    Shape shape = header.shape;
    if (header.fortran_order) std::ranges::reverse(shape);
    Stream stored =
        graph.source(source, {header.dtype, shape, graph.lengths().fixed(1)}, header.swapped);
    if (!header.fortran_order) return stored;
    std::vector<int> order{0};
    for (size_t axis = shape.size(); axis > 0; --axis) order.push_back(static_cast<int>(axis));
    return permuted(graph, stored, order);
  };
}

void add_integers(const Field& field, DType dtype, std::vector<u8>& bytes) {
  if (!field.is_scalar()) {
    for (const Field& entry : field.list()) add_integers(entry, dtype, bytes);
    return;
  }
  const Number number = field.blame([&] { return evaluate(parse_formula(field.formula()), {}); });
  if (is_inexact(number.dtype) || !number.re->bounds.within(bounds_of(dtype)))
    field.refuse(fmt::format("{} doesn't hold {}", name_of(dtype), field.text()));
  for (int shift = 0; shift < info(dtype).bits; shift += 8)
    bytes.push_back(static_cast<u8>(number.re->bounds.low >> shift));
}

TableMaker integer_table(const Field& field) {
  static const std::vector<Key> kKeys{
      {"dtype",
       Key::Takes::choice,
       "",
       "",
       true,
       {"bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"}},
      {"values", Key::Takes::anything, "", "", true}};
  const Args keys{field.item(), "a table", kKeys};
  const DType dtype = keys["dtype"].dtype();
  std::vector<u8> bytes;
  add_integers(keys["values"], dtype, bytes);
  if (bytes.empty()) keys["values"].refuse("the list is empty; it needs at least one number");
  const Shape shape{std::ssize(bytes) / bytes_of(dtype, 1)};
  return [=, source = std::make_shared<TableSource>(std::move(bytes))](Builder& graph, Reg) {
    return graph.table(source, dtype, shape);
  };
}

// Whole numbers that a float would round are likely to be indices or keys.
TableMaker float_table(const Node& node, const Field& field) {
  const Coefficients table = load_coefficients(node, field);
  const bool is_whole = std::ranges::all_of(table.re, [](double x) { return x == std::floor(x); });
  return [=](Builder& graph, Reg precision) {
    for (const double value : table.re) {
      const bool is_rounded =
          precision == Reg::f32 ? static_cast<f32>(value) != value : std::abs(value) > 0x1p53;
      if (!is_whole || !is_rounded || std::abs(value) >= 0x1p64) continue;
      field.refuse(fmt::format(
          "{} would round whole numbers such as {}; list them as {{dtype: int64, values: [...]}}, "
          "or use a .npy file",
          name_of(dtype_of(precision)), value));
    }
    return graph.table(table.re, precision, table.shape);
  };
}

}  // namespace

TableMaker load_table(const Node& node, const Field& field) {
  if (field.item().form == Item::Form::map) return integer_table(field);
  if (!field.is_scalar() || !lower_case(field.text()).ends_with(".npy"))
    return float_table(node, field);
  const std::string path = node.job.folder / field.text();
  node.lowering.read_paths.push_back(path);
  return field.blame([&] { return npy_table(path); });
}

}  // namespace flowrun
