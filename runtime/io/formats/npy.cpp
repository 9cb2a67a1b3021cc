// NumPy's .npy, versions 1 to 3.
#include <charconv>
#include <utility>

#include "runtime/io/formats/file_sink.hpp"

namespace flowrun {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kKindLetters = "biufc";  // in the order of Kind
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

  std::string_view type = value_of(text, "descr");
  if (type.starts_with('['))
    throw InputError{"it holds a structured array; save each field as an array"};
  type = type.substr(1, type.find(type[0], 1) - 1);
  int bytes = 0;
  const size_t kind = type.size() < 3 ? std::string_view::npos : kKindLetters.find(type[1]);
  if (kind != std::string_view::npos) std::from_chars(type.begin() + 2, type.end(), bytes);
  if (bytes <= 0 || bytes > (type[1] == 'c' ? 16 : 8)) {
    throw InputError{fmt::format("its dtype '{}' is not a numeric one that flowrun reads", type)};
  }
  Header header{dtype_of(static_cast<Kind>(kind), 8 * bytes), type[0] == '>' && bytes > 1,
                parse_shape(value_of(text, "shape"))};
  header.fortran_order = value_of(text, "fortran_order").starts_with("True") &&
                         elements(header.shape) > 0 &&
                         std::ranges::count_if(header.shape, [](int64_t n) { return n > 1; }) > 1;
  return header;
}

std::string header_text(const ArrayInfo& array, int64_t frames, int64_t alignment) {
  const auto dictionary = [&](int64_t length) {
    const Shape shape = array.shape(length);
    const DTypeInfo& type = info(array.dtype);
    return fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                       type.bits == 8 ? '|' : '<', kKindLetters[static_cast<int>(type.kind)],
                       type.bits / 8, fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  };
  constexpr int64_t kPrefix = 10;
  const int64_t longest = kPrefix + std::ssize(dictionary(kMaxElements)) + 1;
  const int64_t size = round_up(longest, std::max<int64_t>(alignment, 64)) - kPrefix;
  return std::string{kMagic} +
         std::string{1, 0, static_cast<char>(size), static_cast<char>(size >> 8)} +
         fmt::format("{:<{}}\n", dictionary(frames), size - 1);
}

DType written_as(DType dtype) {
  if (dtype != DType::bfloat16 && !is_stored_only(dtype)) return dtype;
  throw InputError{fmt::format("a .npy file can't hold {}; set another dtype or write raw data",
                               name_of(dtype))};
}

std::shared_ptr<Sink> make_sink(OutputFile file, const ArrayInfo& array, IoMode mode) {
  require_length(file, array);
  return std::make_shared<BinarySink>(
      std::move(file), array, mode,
      [=](int64_t frames, int64_t alignment) { return header_text(array, frames, alignment); });
}

}  // namespace

Format npy_format() { return {"npy", {".npy"}, read_header, written_as, make_sink}; }

}  // namespace flowrun
