#include "kernels/write/samples.hpp"

#include "kernels/common/full_scale.hpp"
#include "kernels/common/views.hpp"
#include "kernels/write/picture.hpp"
#include "runtime/io/formats/png.hpp"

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

// The top three bytes of each value as an int32, after rounding to them.
Stream as_int24(Builder& graph, const Stream& in) {
  const Number unit = Number::constant(real(256, Reg::f64));
  const Number units = apply_function("rint", std::array{apply_binary("/", in.value, unit)});
  const Stream whole = graph.convert(in.with(apply_binary("*", units, unit)), DType::int32);
  Access view = Access::dense(in.frame);
  view.axes.push_back({3, 0});
  const Stream thrice = graph.view(whole, view, in.length);
  const Expr shift = integer(8) * (coordinate(thrice.frame, std::ssize(thrice.frame)) + integer(1));
  return thrice.with(
      Number::data(DType::uint8, binary(Op::shift_right, thrice.value.re, shift) & integer(255)));
}

// Sound's floats have full scale ±1, and its integers their whole range.
Stream at_full_scale(const Stream& in, DType to) {
  if (in.meta.unscaled || is_inexact(in.dtype()) == is_inexact(to)) return in;
  if (is_inexact(in.dtype())) return denormalized(in, to);
  return info(in.dtype()).bits <= 32 ? normalized(in, in.dtype()) : in;
}

std::string type_name(const Node& node, bool is_sound) {
  if (node.args.has("dtype")) return node.args["dtype"].text();
  if (!is_sound) return std::string{name_of(node.in().dtype())};
  return node.in().meta.wav_dtype.empty() ? "float32" : node.in().meta.wav_dtype;
}

}  // namespace

Samples samples_for(const Node& node, const Format& format) {
  Builder& graph = node.graph;
  const bool is_sound = format.name == "wav";
  const std::string name = type_name(node, is_sound);
  const bool is_int24 = name == "int24";
  if (is_int24 && !is_sound) node.args["dtype"].refuse("only a .wav file holds int24");
  const DType asked = is_int24 ? DType::int32 : dtype_named(name);
  const DType dtype = format.written_as(asked);

  Stream stream = is_sound ? at_full_scale(node.in(), asked) : node.in();
  if (is_int24) {
    stream = as_int24(graph, stream);
  } else if (asked != stream.dtype()) {
    stream = graph.convert(stream, asked);
  }
  const ArrayInfo array{.dtype = is_int24 ? DType::uint8 : dtype,
                        .frame = stream.frame,
                        .has_stream_axis = node.in().axis != StreamAxis::absent,
                        .frames = graph.lengths().known(stream.length),
                        .fields = stream.fields,
                        .packing = is_int24 ? Packing::int24 : Packing::none};
  if (dtype != asked) stream.value.dtype = info(asked).widened;
  if (format.name == "png") stream = rows_to_draw(graph, stream, table_to_draw(array));
  if (dtype != asked) stream = graph.convert(stream, dtype);
  return {per_byte(dtype) > 1 ? packed(graph, stream, dtype) : stream, array};
}

}  // namespace flowrun
