// NumPy's .npy, versions 1 to 3.
#include <charconv>
#include <utility>

#include "runtime/io/formats/file_sink.hpp"
#include "runtime/io/formats/npy_types.hpp"

namespace flowrun {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMostAxes = 64;

[[noreturn]] void damaged() { throw InputError{"its .npy header is damaged"}; }

// The text after `'key':` in the header's Python dictionary.
std::string_view value_of(std::string_view header, const std::string& key) {
  const size_t at = std::min(header.find("'" + key + "'"), header.find('"' + key + '"'));
  const size_t start = header.find_first_not_of(": \t", at + key.size() + 2);
  if (at == std::string_view::npos || start == std::string_view::npos) damaged();
  return header.substr(start);
}

Shape parse_shape(std::string_view text) {
  if (!text.starts_with('(')) damaged();
  Shape shape;
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of("(, L"), text.size()));
    if (text.starts_with(')')) return shape;
    int64_t size = 0;
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), size);
    if (error != std::errc{} || size < 0) damaged();
    if (shape.size() == kMostAxes) throw InputError{"it has more axes than NumPy allows"};
    shape.push_back(size);
    text = {rest, text.end()};
  }
}

Header read_header(const NextBytes& next) {
  const std::string start = next(kMagic.size() + 2);
  const int version = static_cast<u8>(start[kMagic.size()]);
  if (!start.starts_with(kMagic) || version < 1 || version > 3)
    throw InputError{"it is not a .npy file"};
  size_t size = 0;
  int shift = 0;
  for (const u8 byte : next(version == 1 ? 2 : 4))
    size |= size_t{byte} << std::exchange(shift, shift + 8);
  if (size > MiB) throw InputError{"its .npy header is damaged, or longer than 1 MiB"};
  const std::string text = next(size);

  const NpyType type = parse_npy_type(value_of(text, "descr"), version == 3);
  // A field may have one of the keys for its name.
  const std::string rest = text.substr(0, type.text.data() - text.data()) +
                           text.substr(type.text.data() - text.data() + type.text.size());
  Header header{type.dtype, type.swapped, parse_shape(value_of(rest, "shape"))};
  if (!type.fields.empty()) {
    if (header.shape.size() > 1)
      throw InputError{"it holds a structured array of several axes; save it with one"};
    header.shape.push_back(type.record_bytes);
    header.packing = Packing::record;
    header.fields = type.fields;
    return header;
  }
  header.fortran_order = value_of(text, "fortran_order").starts_with("True") &&
                         elements(header.shape) > 0 &&
                         std::ranges::count_if(header.shape, [](int64_t n) { return n > 1; }) > 1;
  return header;
}

// Version 3 is for names that aren't ASCII, and for headers that are too long for version 1.
std::string header_text(const ArrayInfo& array, int64_t frames, int64_t alignment) {
  const bool is_structured = array.packing == Packing::record;
  const std::string type = is_structured ? npy_type_text(array.fields) : npy_type_text(array.dtype);
  const auto dictionary = [&](int64_t length) {
    Shape shape = array.shape(length);
    if (is_structured) shape.pop_back();
    return fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': ({}{}), }}", type,
                       fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  };
  const bool is_plain =
      type.size() < 32 * KiB && std::ranges::all_of(type, [](u8 c) { return c < 128; });
  std::string text = std::string{kMagic} + (is_plain ? '\1' : '\3') + '\0';
  const int64_t prefix = std::ssize(text) + (is_plain ? 2 : 4);
  const int64_t longest = prefix + std::ssize(dictionary(kMaxElements)) + 1;
  const int64_t size = round_up(longest, std::max<int64_t>(alignment, 64)) - prefix;
  for (int shift = 0; std::ssize(text) < prefix; shift += 8)
    text += static_cast<char>(size >> shift);
  text += dictionary(frames);
  text.resize(prefix + size - 1, ' ');
  return text + '\n';
}

// The record of `stats`, which is a structure only if float64 would round it.
class SummarySink final : public FileSink {
 public:
  SummarySink(OutputFile file, ArrayInfo array)
      : FileSink{std::move(file)}, array_{std::move(array)} {}

  bool can_resume() const override { return file_.is_seekable(); }
  void archive(Archive& archive) override {
    FileSink::archive(archive);
    archive(row_);
  }
  void put(int64_t, ConstBytes from) override { row_.append(from.begin(), from.end()); }
  void sync() override {
    if (!turn_into_floats(array_.fields, row_.data())) {
      array_.packing = Packing::none;
      array_.dtype = DType::float64;
    }
    file_.append(header_text(array_, 1, 1) + row_);
    FileSink::sync();
  }

 private:
  ArrayInfo array_;
  std::string row_;
};

DType written_as(DType dtype) {
  if (dtype != DType::bfloat16 && !is_stored_only(dtype)) return dtype;
  throw InputError{fmt::format("a .npy file can't hold {}; set another dtype or write raw data",
                               name_of(dtype))};
}

std::shared_ptr<Sink> make_sink(OutputFile file, const ArrayInfo& array, IoMode mode) {
  if (array.packing == Packing::record && has_extremes(array.fields))
    return std::make_shared<SummarySink>(std::move(file), array);
  require_length(file, array);
  return std::make_shared<BinarySink>(
      std::move(file), array, mode,
      [=](int64_t frames, int64_t alignment) { return header_text(array, frames, alignment); });
}

}  // namespace

Format npy_format() { return {"npy", {".npy"}, read_header, written_as, make_sink}; }

}  // namespace flowrun
