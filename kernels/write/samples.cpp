#include "kernels/write/samples.hpp"

#include "kernels/common/full_scale.hpp"
#include "kernels/common/records.hpp"
#include "kernels/common/sample_codes.hpp"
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

// How many times the range of the integer samples that a stream came from it may span.
double growth_of(const Resolution& range) {
  return range.size() / static_cast<double>(bounds_of(*range.samples).high);
}

[[noreturn]] void refuse_scale(const Resolution& range, const char* problem) {
  throw InputError{fmt::format(
      "these values were computed from {} samples, {}; read those with normalize: true, or give "
      "the last expr the integer dtype whose scale they have, or float32 if they span ±1",
      name_of(*range.samples), problem)};
}

// The type whose range is the stream's full scale, unless that is ±1.
std::optional<DType> sample_type(const Stream& in) {
  if (!is_inexact(in.dtype()) && info(in.dtype()).bits <= 32) return in.dtype();
  const Resolution range = in.value.known_resolution();
  if (!range.samples) return std::nullopt;
  if (is_inexact(in.dtype())) {
    if (range.size() > 16 && growth_of(range) > 1.0 / 64)
      refuse_scale(range, "and may lie far outside the ±1 of a sound's floats");
    return std::nullopt;
  }
  constexpr double kMostGain = 16;  // beyond this, it may be a change of scale
  if (growth_of(range) > kMostGain) refuse_scale(range, "and may lie far outside their range");
  if (info(*range.samples).kind == Kind::unsigned_int)
    refuse_scale(range, "and may have lost their zero level");
  return range.samples;
}

// Sound's floats have full scale ±1, and its integers their whole range.
Stream at_full_scale(const Stream& in, DType to) {
  if (in.meta.unscaled) return in;
  if (!is_inexact(in.dtype()) && !is_inexact(to)) {
    const Resolution range = in.value.known_resolution();
    const bool widens = range.samples && info(to).bits > info(*range.samples).bits;
    const bool was_widened = range.size() >= static_cast<double>(bounds_of(to).high) / 16;
    if (!widens || was_widened) return in;
    if (growth_of(range) > 1.01) refuse_scale(range, "and may have grown toward the file's range");
  }
  const std::optional<DType> samples = sample_type(in);
  const Stream floats = samples ? normalized(in, *samples) : in;
  return is_inexact(floats.dtype()) && !is_inexact(to) ? denormalized(floats, to) : floats;
}

// A record that no one dtype holds goes to a .npy file as a structure, and to text as words.
Samples samples_of_record(Builder& graph, const Stream& in, bool is_text) {
  const Fields& record = *in.record;
  const Stream stream = is_text ? words_of(graph, record) : packed_record(graph, record);
  return {stream,
          {.dtype = stream.dtype(),
           .frame = stream.frame,
           .has_stream_axis = in.axis != StreamAxis::absent,
           .frames = graph.lengths().known(in.length),
           .fields = record.layout,
           .packing = Packing::record}};
}

Samples samples_of_float8(const Node& node, const Format& format, const Stream& in,
                          SampleCode code) {
  if (format.name != "safetensors")
    node.args["dtype"].refuse("only a safetensors file holds 8-bit floats");
  return {as_float8(node.graph, in, code),
          {.dtype = DType::uint8,
           .frame = in.frame,
           .has_stream_axis = node.in().axis != StreamAxis::absent,
           .frames = node.graph.lengths().known(in.length),
           .fields = {},
           .code = code}};
}

// Its bytes are unsigned, and its wider integers signed.
Samples as_in_fits(Builder& graph, const Stream& in, ArrayInfo array) {
  const DTypeInfo& type = info(array.dtype);
  if (type.kind == (type.bits == 8 ? Kind::signed_int : Kind::unsigned_int))
    array.code = SampleCode::flipped_sign;
  return {as_big_endian(graph, in, array.code), std::move(array)};
}

std::string type_name(const Node& node, bool is_sound) {
  if (node.args.has("dtype")) return node.args["dtype"].text();
  if (!is_sound) return std::string{name_of(node.in().dtype())};
  return node.in().meta.wav_dtype.empty() ? "float32" : node.in().meta.wav_dtype;
}

}  // namespace

Samples samples_for(const Node& node, const Format& format) {
  Builder& graph = node.graph;
  const bool is_text = format.name == "csv" || format.name == "json";
  Stream in = node.in();
  if (in.record && !in.record->is_plain && !node.args.has("dtype") && format.name != "png") {
    if (is_text || format.name == "npy") return samples_of_record(graph, in, is_text);
    in = as_plain_array(graph, in, fmt::format("the format {}", format.name));
  }
  const bool is_sound = format.name == "wav";
  const std::string name = type_name(node, is_sound);
  for (const SampleCode code : {SampleCode::float8_e4m3fn, SampleCode::float8_e5m2}) {
    if (name == name_of(code)) return samples_of_float8(node, format, in, code);
  }
  const bool is_int24 = name == "int24";
  if (is_int24 && !is_sound) node.args["dtype"].refuse("only a .wav file holds int24");
  const DType asked = is_int24 ? DType::int32 : dtype_named(name);
  const DType dtype = format.written_as(asked);

  Stream stream = is_sound ? at_full_scale(in, asked) : in;
  if (is_int24) {
    stream = as_int24(graph, stream);
  } else if (asked != stream.dtype()) {
    stream = graph.convert(stream, asked);
  }
  const ArrayInfo array{.dtype = is_int24 ? DType::uint8 : dtype,
                        .frame = stream.frame,
                        .has_stream_axis = node.in().axis != StreamAxis::absent,
                        .frames = graph.lengths().known(stream.length),
                        .fields = in.record ? in.record->layout : std::vector<RecordField>{},
                        .packing = is_int24 ? Packing::int24 : Packing::none};
  if (dtype != asked) stream.value.dtype = info(asked).widened;
  if (format.name == "png") stream = rows_to_draw(graph, stream, table_to_draw(array));
  if (dtype != asked) stream = graph.convert(stream, dtype);
  if (format.name == "fits") return as_in_fits(graph, stream, array);
  return {per_byte(dtype) > 1 ? packed(graph, stream, dtype) : stream, array};
}

}  // namespace flowrun
