#include "runtime/io/formats/fits/hdu.hpp"

#include <charconv>
#include <set>

#include "runtime/base/text.hpp"
#include "runtime/io/formats/bytes.hpp"

namespace flowrun::fits {
namespace {

constexpr int64_t kMostAxes = 32;
constexpr size_t kMostHdus = 100'000;

// In C's order, which is the reverse of FITS's.
Shape shape_in(const Cards& cards, const std::string& prefix) {
  const int64_t rank = cards.count(prefix, 0);
  if (rank > kMostAxes)
    throw InputError{fmt::format("it has {} axes, and the limit is {}", rank, kMostAxes)};
  Shape shape;
  for (int64_t k = rank; k > 0; --k) shape.push_back(cards.count(prefix + std::to_string(k), 0));
  return shape;
}

DType dtype_in(const Cards& cards, const std::string& name) {
  const int64_t bits = cards.count(name, -64);
  if (bits == 8) return DType::uint8;
  if (bits == 16 || bits == 32 || bits == 64)
    return dtype_of(Kind::signed_int, static_cast<int>(bits));
  if (bits == -32 || bits == -64) return dtype_of(Kind::real, static_cast<int>(-bits));
  throw InputError{fmt::format("its header has {} for {}, which FITS doesn't allow", bits, name)};
}

int64_t data_bytes(const Cards& cards) {
  Shape shape = shape_in(cards, "NAXIS");
  if (shape.empty()) return 0;
  if (cards.text("GROUPS") == "T" && shape.back() == 0) shape.pop_back();
  const int64_t count = elements(shape) + cards.count("PCOUNT", 0, 0);
  return times(times(count, cards.count("GCOUNT", 0, 1)), bytes_of(dtype_in(cards, "BITPIX"), 1));
}

// Returns false after the last.
bool add_hdu(std::vector<Hdu>& all, std::string block, const NextBytes& next) {
  if (all.empty() && !block.starts_with("SIMPLE  =")) throw InputError{"it is not a FITS file"};
  if (!all.empty() && !may_follow_data(block))
    throw InputError{
        "it is longer than it says, as when its writer stopped early, or it is damaged"};
  if (!all.empty() && !block.starts_with("XTENSION")) return false;
  if (all.size() == kMostHdus) throw InputError{fmt::format("it has over {} HDUs", kMostHdus)};
  block += next(kBlockBytes - block.size());
  Cards cards;
  while (!cards.add(block)) block = next(kBlockBytes);
  const int64_t offset =
      (all.empty() ? 0 : all.back().end()) + round_up(cards.bytes(), kBlockBytes);
  const int64_t bytes = data_bytes(cards);
  all.push_back({std::ssize(all), std::move(cards), offset, bytes});
  return true;
}

std::string upper_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<u8>(c)));
  return text;
}

}  // namespace

bool may_follow_data(std::string_view bytes) {
  return bytes.starts_with("XTENSION") ||
         bytes.find_first_not_of(std::string_view{"\0 \n", 3}) == bytes.npos;
}

bool Hdu::is_image() const {
  if (cards.text("GROUPS") == "T") return false;
  return (number == 0 || cards.text("XTENSION") == "IMAGE" || is_tiled()) && !shape().empty();
}

Shape Hdu::shape() const { return shape_in(cards, is_tiled() ? "ZNAXIS" : "NAXIS"); }
DType Hdu::dtype() const { return dtype_in(cards, is_tiled() ? "ZBITPIX" : "BITPIX"); }

bool Hdu::is_called(const std::string& dataset) const {
  const std::string asked = upper_case(dataset);
  const std::string name = upper_case(cards.text("EXTNAME"));
  if (asked == std::to_string(number) || (number == 0 && asked == "PRIMARY")) return true;
  return !name.empty() &&
         (asked == name ||
          asked == name + ',' + (cards.has("EXTVER") ? cards.text("EXTVER") : "1"));
}

std::vector<Hdu> hdus_in(const File& file) {
  std::vector<Hdu> all;
  for (int64_t at = 0;; at = all.back().end()) {
    std::string block = bytes_from(file, at)(kBlockBytes);
    at += std::ssize(block);
    const NextBytes next = [&](size_t count) {
      return bytes_at(file, std::exchange(at, at + count), static_cast<int64_t>(count));
    };
    if (!add_hdu(all, std::move(block), next)) return all;
    const Hdu& last = all.back();
    if (last.offset + last.bytes > file.size()) {
      throw InputError{fmt::format("it is truncated: HDU {} promises {} bytes, and there are {}",
                                   last.number, last.bytes, file.size() - last.offset)};
    }
  }
}

std::vector<Hdu> hdus_in(const NextBytes& next, const std::function<bool(const Hdu&)>& wanted) {
  std::vector<Hdu> all;
  for (std::string block = next(kCardBytes); add_hdu(all, block, next) && !wanted(all.back());) {
    skip_bytes(next, all.back().bytes);
    try {
      next(all.back().end() - all.back().offset - all.back().bytes);
      block = next(kCardBytes);
    } catch (const EndOfInput&) {
      break;
    }
  }
  return all;
}

bool is_structural(const std::string& name) {
  static const std::set<std::string_view> kNames{
      "SIMPLE",   "XTENSION", "BITPIX",  "NAXIS",    "PCOUNT",  "GCOUNT",   "GROUPS",  "EXTEND",
      "NEXTEND",  "BLOCKED",  "INHERIT", "EXTNAME",  "EXTVER",  "CHECKSUM", "DATASUM", "END",
      "CONTINUE", "HIERARCH", "TFIELDS", "THEAP",    "TTYPE",   "TFORM",    "TUNIT",   "TDIM",
      "ZIMAGE",   "ZCMPTYPE", "ZBITPIX", "ZNAXIS",   "ZTILE",   "ZNAME",    "ZVAL",    "ZMASKCMP",
      "ZQUANTIZ", "ZDITHER",  "ZSIMPLE", "ZTENSION", "ZEXTEND", "ZBLOCKED", "ZPCOUNT", "ZGCOUNT",
      "ZHECKSUM", "ZDATASUM", "ZBLANK",  "ZSCALE",   "ZZERO"};
  return kNames.contains(upper_case(name.substr(0, name.find_last_not_of("0123456789") + 1)));
}

int64_t Column::bytes() const {
  static const std::map<char, int64_t> kBits{{'X', 1},  {'L', 8},   {'B', 8},  {'A', 8},  {'I', 16},
                                             {'J', 32}, {'E', 32},  {'K', 64}, {'D', 64}, {'C', 64},
                                             {'P', 64}, {'M', 128}, {'Q', 128}};
  const auto found = kBits.find(type);
  if (found == kBits.end()) throw InputError{"its table has a column of an unknown type"};
  return ceil_div(times(count, found->second), 8);
}

double Column::number_in(std::string_view row) const {
  const std::string_view field = row.substr(offset, bytes());
  if (type == 'D') return from_bytes<f64>(field, true);
  if (type == 'E') return from_bytes<f32>(field, true);
  if (type == 'I') return from_bytes<i16>(field, true);
  if (type == 'J') return from_bytes<i32>(field, true);
  if (type == 'K') return static_cast<double>(from_bytes<i64>(field, true));
  throw InputError{"its table has a column that should hold numbers, and doesn't"};
}

std::map<std::string, Column> columns_of(const Hdu& table) {
  const Cards& cards = table.cards;
  std::map<std::string, Column> columns;
  int64_t offset = 0;
  for (int64_t k = 1; k <= cards.count("TFIELDS", 0); ++k) {
    const std::string form = cards.text("TFORM" + std::to_string(k));
    Column column{offset, 1, 0, 0};
    const char* type = std::from_chars(form.data(), form.data() + form.size(), column.count).ptr;
    if (column.count < 0 || *type == 0) throw InputError{"its table's columns are damaged"};
    column.type = type[0];
    if (column.type == 'P' || column.type == 'Q') column.type_in_heap = type[1];
    offset = times(offset + column.bytes(), 1);
    if (column.count > 0) columns[upper_case(cards.text("TTYPE" + std::to_string(k)))] = column;
  }
  if (offset != cards.count("NAXIS1", 0) || times(offset, cards.count("NAXIS2", 0)) > table.bytes)
    throw InputError{"its header contradicts itself: a table's columns don't make up its rows"};
  return columns;
}

}  // namespace flowrun::fits
