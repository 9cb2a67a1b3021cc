#include "kernels/common/views.hpp"
#include "kernels/ops.hpp"
#include "runtime/io/formats/format.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

// Bytes that each hold several narrow integers, lowest bits first.
Stream packed(Builder& graph, const Stream& in, DType dtype) {
  const int64_t count = per_byte(dtype);
  const int bits = info(dtype).bits;
  const int length = graph.lengths().scaled(in.length, in.frame_size(), count);
  Expr byte = integer(0);
  Stream out = in;
  for (int64_t place = 0; place < count; ++place) {
    out = graph.view(in, {{{0, count}}, place}, length, true);
    byte = byte |
           binary(Op::shift_left, out.value.re & integer((1 << bits) - 1), integer(place * bits));
  }
  return out.with(Number::data(DType::uint8, byte));
}

Stream lower(const Node& node) {
  const Field path = node.args["path"];
  const Format& format = node.args.has("format")
                             ? format_named(node.args["format"].text())
                             : *path.blame([&] { return &format_of_path(path.text()); });
  OutputFile file = path.blame([&] { return OutputFile{path.text()}; });
  node.once([&] {
    if (!node.job.each_pattern.empty() && file.is_regular() &&
        glob_matches(node.job.each_pattern, path.text())) {
      path.refuse(fmt::format(
          "'{}' would match the pattern of 'each', so the next run would read it", path.text()));
    }
    node.opened.written_paths.emplace_back(file.target(), path.item().at);
    return true;
  });

  Stream stream = node.in();
  const DType asked = node.args.has("dtype") ? node.args["dtype"].dtype() : stream.dtype();
  const DType dtype = format.written_as(asked);
  if (asked != stream.dtype()) stream = node.graph.convert(stream, asked);
  if (dtype != asked) {
    stream.value.dtype = info(asked).widened;
    stream = node.graph.convert(stream, dtype);
  }
  if (per_byte(dtype) > 1) stream = packed(node.graph, stream, dtype);

  const ArrayInfo array{stream.dtype(), stream.frame, stream.axis != StreamAxis::absent,
                        node.graph.lengths().known(stream.length), stream.fields};
  node.graph.sink(format.make_sink(std::move(file), array, node.job.settings.io), stream);
  return node.in();
}

}  // namespace

OpSpec write_op() {
  return {"write",
          "Writes a file, which appears whole or not at all. A node below it reads what it read.",
          Arity::sink,
          {{"path", Takes::text, "A file, or `-` for standard output.", "", true},
           {"format", Takes::choice, "By default, from the extension.", "", false, format_names()},
           {"dtype", Takes::choice, "Converts to this type first.", "", false, dtype_names()}},
          lower};
}

}  // namespace flowrun
