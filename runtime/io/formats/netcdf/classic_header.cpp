#include "runtime/io/formats/netcdf/classic_header.hpp"

#include "runtime/base/text.hpp"
#include "runtime/io/formats/bytes.hpp"

namespace flowrun::netcdf {
namespace {

constexpr int64_t kLongestHeader = 16 * MiB;
constexpr int64_t kMostAxes = 32;
enum ListTag : std::uint8_t { kDimensions = 10, kVariables = 11, kAttributes = 12 };

[[noreturn]] void damaged(std::string_view how) {
  throw InputError{fmt::format("its NetCDF header is damaged: {}", how)};
}

long double number_from(std::string_view bytes, DType dtype) {
  if (dtype == DType::float32) return from_bytes<f32>(bytes, true);
  if (dtype == DType::float64) return from_bytes<f64>(bytes, true);
  const int spare_bits = 64 - info(dtype).bits;
  const u64 at_top = from_bytes<u64>(bytes, true);
  if (info(dtype).kind == Kind::unsigned_int) return at_top >> spare_bits;
  return static_cast<i64>(at_top) >> spare_bits;
}

class Parser {
 public:
  explicit Parser(const NextBytes& next) : next_{next} {}

  ClassicHeader parse(int64_t file_bytes) {
    const std::string magic = take(4);
    if (!is_classic(magic)) damaged("it lacks the signature");
    count_bytes_ = magic[3] == 5 ? 8 : 4;
    offset_bytes_ = magic[3] == 1 ? 4 : 8;
    const std::string stated_records = take(count_bytes_);
    for (int64_t left = list_length(kDimensions); left > 0; --left) {
      std::string name = take_name();
      dimensions_.emplace_back(std::move(name), take_count());
    }
    take_attributes();  // the file's own
    ClassicHeader header;
    for (int64_t left = list_length(kVariables); left > 0; --left)
      header.variables.push_back(take_variable());
    place_records(header, stated_records, file_bytes);
    return header;
  }

 private:
  // Whatever follows starts at a multiple of four bytes.
  std::string take(int64_t count) {
    const int64_t padded = round_up(count, 4);
    if ((taken_ += padded) > kLongestHeader)
      throw InputError{
          fmt::format("its header is damaged, or longer than {}", size_text(kLongestHeader))};
    return next_(padded).substr(0, count);
  }

  static int64_t count_from(std::string_view bytes) {
    const long double count = number_from(bytes, bytes.size() == 4 ? DType::uint32 : DType::uint64);
    if (count > kMaxElements) damaged("a size is too large");
    return static_cast<int64_t>(count);
  }

  int64_t take_count() { return count_from(take(count_bytes_)); }

  std::string take_name() {
    constexpr int64_t kLongestName = 1024;  // the library's limit is 256
    const int64_t size = take_count();
    if (size > kLongestName) damaged("a name is too long");
    return take(size);
  }

  int64_t list_length(ListTag tag) {
    const int64_t found = count_from(take(4));
    const int64_t length = take_count();
    if (found != tag && (found != 0 || length != 0)) damaged("a list is out of place");
    return length;
  }

  // None for text.
  std::optional<DType> take_type() {
    using enum DType;
    constexpr int64_t kText = 2;
    constexpr std::array kTypes{int8,  int8,   int16,  int32, float32, float64,
                                uint8, uint16, uint32, int64, uint64};
    const int64_t code = count_from(take(4));
    if (code < 1 || code > std::ssize(kTypes)) damaged(fmt::format("there is no type {}", code));
    if (code == kText) return std::nullopt;
    return kTypes.at(code - 1);
  }

  Attribute take_attribute() {
    const std::optional<DType> dtype = take_type();
    const int64_t size = dtype ? bytes_of(*dtype, 1) : 1;
    const std::string bytes = take(size * take_count());
    if (!dtype) return {.text = bytes.substr(0, bytes.find('\0'))};
    Attribute attribute{.is_whole = !is_inexact(*dtype), .is_float32 = dtype == DType::float32};
    for (size_t at = 0; at < bytes.size(); at += size)
      attribute.numbers.push_back(number_from(std::string_view{bytes}.substr(at, size), *dtype));
    return attribute;
  }

  AttributeMap take_attributes() {
    AttributeMap attributes;
    for (int64_t left = list_length(kAttributes); left > 0; --left) {
      const std::string name = take_name();
      attributes[name] = take_attribute();
    }
    return attributes;
  }

  Variable take_variable() {
    Variable variable{take_name()};
    const int64_t rank = take_count();
    if (rank > kMostAxes)
      throw InputError{fmt::format("a variable has {} axes, and the limit is {}", rank, kMostAxes)};
    for (int64_t axis = 0; axis < rank; ++axis) {
      const int64_t id = take_count();
      if (id >= std::ssize(dimensions_)) damaged("a variable has a dimension that the file lacks");
      const auto& [name, size] = dimensions_[id];
      if (size == 0 && axis > 0) damaged("a variable's unlimited dimension is not its first");
      variable.has_records = variable.has_records || size == 0;
      variable.dimensions.push_back(name);
      variable.shape.push_back(size);
    }
    variable.attributes = take_attributes();
    variable.dtype = take_type();
    take(count_bytes_);  // its size, which overflows for a large variable
    variable.offset = count_from(take(offset_bytes_));
    return variable;
  }

  void place_records(ClassicHeader& header, std::string_view stated, int64_t file_bytes) const {
    std::vector<Variable*> growing;
    int64_t start = file_bytes;
    for (Variable& variable : header.variables) {
      if (variable.offset < taken_) damaged("a variable starts within it");
      if (!variable.has_records) continue;
      growing.push_back(&variable);
      start = std::min(start, variable.offset);
      header.record_bytes = times(1, header.record_bytes + round_up(variable.piece_bytes(), 4));
    }
    if (growing.size() == 1) header.record_bytes = growing[0]->piece_bytes();  // it isn't padded
    // A file that was written to a pipe doesn't know its length.
    const bool is_unknown = stated.find_first_not_of('\xff') == stated.npos;
    for (Variable* variable : growing)
      variable->shape[0] =
          is_unknown ? (file_bytes - start) / header.record_bytes : count_from(stated);
  }

  const NextBytes& next_;
  int64_t taken_ = 0;
  int64_t count_bytes_ = 4;
  int64_t offset_bytes_ = 4;
  std::vector<std::pair<std::string, int64_t>> dimensions_;
};

}  // namespace

int64_t Variable::piece_bytes() const {
  return times(elements(std::span{shape}.subspan(has_records ? 1 : 0)),
               dtype ? bytes_of(*dtype, 1) : 1);
}

bool is_classic(std::string_view first_bytes) {
  return first_bytes.starts_with("CDF\1") || first_bytes.starts_with("CDF\2") ||
         first_bytes.starts_with("CDF\5");
}

ClassicHeader read_classic_header(const NextBytes& next, int64_t file_bytes) {
  return Parser{next}.parse(file_bytes);
}

}  // namespace flowrun::netcdf
