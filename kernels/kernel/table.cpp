#include "kernels/kernel/table.hpp"

#include <fcntl.h>

#include "kernels/common/coefficients.hpp"
#include "runtime/base/text.hpp"
#include "runtime/io/fortran_order.hpp"

namespace flowrun {
namespace {

TableMaker npy_table(const std::string& path) {
  const File file = File::open(path, O_RDONLY);
  int64_t offset = 0;
  const Header header = npy_format().read_header([&, next = bytes_from_start(file)](size_t count) {
    offset += static_cast<int64_t>(count);
    return next(count);
  });
  const int64_t bytes = bytes_of(header.dtype, elements(header.shape));
  if (bytes == 0 || offset + bytes > file.size())
    throw InputError{fmt::format("'{}' is empty or truncated", path)};
  const FileSource::Part data{path, offset, bytes};
  const Decoder decoder =
      header.fortran_order
          ? fortran_decoder(data, header.shape, bytes_of(header.dtype, 1),
                            {std::min(2 * bytes, 32 * MiB), 1})
          : Decoder{
                [&] { return std::make_shared<FileSource>(std::vector{data}, IoMode::buffered); }};
  return [header, source = decoder.open(), memory = decoder.memory](Builder& graph, Reg) {
    graph.reserve_host(memory);
    return graph.source(source, {header.dtype, header.shape, graph.lengths().fixed(1)},
                        header.swapped);
  };
}

}  // namespace

TableMaker load_table(const Node& node, const Field& field) {
  if (!field.is_scalar() || !field.text().ends_with(".npy")) {
    return [table = load_coefficients(node, field)](Builder& graph, Reg precision) {
      return graph.table(table.re, precision, table.shape);
    };
  }
  const std::string path = node.job.folder / field.text();
  node.opened.read_paths.push_back(path);
  return field.blame([&] { return npy_table(path); });
}

}  // namespace flowrun
