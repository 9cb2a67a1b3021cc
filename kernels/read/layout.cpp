#include "kernels/read/layout.hpp"

#include "kernels/common/sample_codes.hpp"
#include "runtime/io/formats/signatures.hpp"

namespace flowrun {
namespace {

InputLayout raw_layout(const Args& args) {
  if (!args.has("dtype")) throw InputError{"raw data needs the key 'dtype'"};
  InputLayout layout{.dtype = args["dtype"].dtype(), .frame = args["frame"].integers(1)};
  layout.swapped =
      args["endian"].text() == "big" && info(layout.dtype).bits / parts_of(layout.dtype) > 8;
  layout.offset = args["offset"].size();
  layout.frame_header = args["frame_header"].size();
  layout.is_raw = true;
  layout.refuse_containers = !args.has("format");
  if (layout.frame_header > 0 && layout.frame_bits() % 8 != 0)
    args["frame_header"].refuse("frames must be whole bytes");
  return layout;
}

}  // namespace

std::string InputLayout::sample_name() const {
  if (packing == Packing::record) {
    std::vector<std::string> entries;
    for (const RecordField& field : fields)
      entries.push_back(fmt::format("{:?}: {}", field.name, name_of(field.dtype)));
    return fmt::format("{{{}}}", fmt::join(entries, ", "));
  }
  if (code > SampleCode::flipped_sign) return std::string{name_of(code)};
  if (packing == Packing::none) return std::string{name_of(dtype)};
  if (packing != Packing::pairs) return fmt::format("int{}", 8 * frame.back());
  return dtype == DType::int32    ? "cint32"
         : dtype == DType::uint32 ? "cuint32"
         : dtype == DType::uint16 ? "cuint16"
                                  : "cint64";
}

Shape InputLayout::sample_frame() const {
  return {frame.begin(), frame.end() - (packing == Packing::none ? 0 : 1)};
}

std::string dataset_of(const Args& args) {
  return args.has("dataset") ? args["dataset"].text() : "";
}

const Format* archive_format(const Args& args, const std::string& path) {
  const Format* format = args.has("format")  ? &format_named(args["format"].text())
                         : args.has("dtype") ? nullptr
                                             : format_by_extension(path);
  const bool is_plain = compression_of(path) == Compression::none;
  return format != nullptr && format->member != nullptr && is_plain ? format : nullptr;
}

const Format& format_of_input(const Args& args, const std::string& path) {
  constexpr const char* kAdvice = "set 'dtype' for raw data, and otherwise 'format'";
  const Format& format = args.has("format")  ? format_named(args["format"].text())
                         : args.has("dtype") ? format_named("raw")
                                             : format_of_file(path, kAdvice);
  if (args.has("dataset") && format.datasets == nullptr)
    args["dataset"].refuse(fmt::format("the format {} has no datasets", format.name));
  if (args.has("signed") && format.name != "fil")
    args["signed"].refuse("only a filterbank leaves that in doubt");
  if (format.name == "raw") return format;
  if (format.read_header == nullptr && format.locate == nullptr)
    throw InputError{fmt::format("{} files can be written but not read", format.name)};
  for (const char* key : {"dtype", "frame", "endian", "offset", "frame_header"}) {
    if (args.has(key))
      args[key].refuse(
          fmt::format("this is only for raw data; a .{} file describes itself", format.name));
  }
  return format;
}

InputLayout layout_of(const Header& header, bool piped) {
  InputLayout layout{.dtype = header.dtype,
                     .swapped = header.swapped,
                     .frame_header = header.frame_header,
                     .is_trailer = header.is_trailer,
                     .padding = header.padding,
                     .sign_in_doubt = header.sign_in_doubt,
                     .frames = 1,
                     .has_stream_axis = !header.shape.empty(),
                     .fortran_order = header.fortran_order,
                     .encoded = header.encoded,
                     .packing = header.packing,
                     .meta = header.meta,
                     .fields = header.fields,
                     .code = header.code,
                     .overlap = header.overlap};
  if (header.packing == Packing::record && header.shape.size() == 1) {
    layout.has_stream_axis = false;
    layout.frame = header.shape;
  } else if (layout.has_stream_axis) {
    layout.frames = header.shape[0];
    layout.frame.assign(header.shape.begin() + 1, header.shape.end());
  }
  if (header.length == Header::Length::to_the_end ||
      (piped && header.length == Header::Length::stated_unless_piped))
    layout.frames.reset();
  if (elements(layout.frame) == 0)
    throw InputError{fmt::format("its shape {} has empty frames", shape_text(header.shape))};
  elements(header.shape);
  return layout;
}

InputLayout layout_of(const Args& args, const Format& format, const NextBytes& next, bool piped) {
  if (format.read_header == nullptr) return raw_layout(args);
  int64_t offset = 0;
  const Header header = format.read_header([&](size_t count) {
    offset += static_cast<int64_t>(count);
    return next(count);
  });
  InputLayout layout = layout_of(header, piped);
  layout.offset = offset;
  return layout;
}

void refuse_container(const InputLayout& layout, std::string_view first_bytes) {
  if (layout.refuse_containers) refuse_as_raw(first_bytes, layout.offset > 0);
}

int64_t elements_in(const InputLayout& layout, int64_t bytes, Tail tail) {
  const int64_t size = elements(layout.frame);
  if (layout.frames) {
    const int64_t expected = layout.stated_bytes();
    if (bytes == expected) return *layout.frames * size;
    throw InputError{fmt::format("it is {}: its header promises {} bytes of data, and there are {}",
                                 bytes < expected ? "truncated" : "longer than it says", expected,
                                 bytes)};
  }
  const int64_t whole = 8 * bytes / layout.record_bits();
  const int64_t left = 8 * bytes % layout.record_bits();
  // Packed data is filled up to a whole byte.
  if (left / 8 <= layout.padding || tail == Tail::drop) return whole * size;
  if (tail == Tail::pad)
    return whole * size +
           std::max<int64_t>(0, left - 8 * layout.frame_header) / info(layout.dtype).bits;
  if (!layout.is_raw) {
    throw InputError{
        fmt::format("it is truncated: its last frame has {} of {} bytes; set tail to drop or pad "
                    "to read the rest",
                    left / 8, ceil_div(layout.frame_bits(), 8))};
  }
  throw InputError{
      fmt::format("its {} bytes don't make whole frames of {} {}, since {} are left over; check "
                  "dtype and frame, or set tail to drop or pad",
                  bytes, name_of(layout.dtype), shape_text(layout.frame), left / 8)};
}

}  // namespace flowrun
