#include "runtime/io/formats/text_sink.hpp"

#include <fmt/compile.h>

#include <cmath>
#include <cstring>

#include "runtime/base/parallel.hpp"

namespace flowrun {
namespace {

template <class T>
T value_at(const u8* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <class T>
void print_number(T value, std::string& text) {
  std::array<char, 32> digits;
  text.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value) - &digits[0]);
}

}  // namespace

TextSink::TextSink(OutputFile file, ArrayInfo array)
    : FileSink{std::move(file)}, array_{std::move(array)}, types_{array_.dtype} {
  if (array_.packing == Packing::record) {
    types_.clear();
    for (const RecordField& field : array_.fields) types_.push_back(written_as(field.dtype));
    array_.frame = {std::ssize(types_)};
  }
  for (const DType type : types_) unit_bytes_ += width_of(type);
}

DType TextSink::written_as(DType dtype) {
  if (is_inexact(dtype)) return is_complex(dtype) ? DType::complex128 : DType::float64;
  return dtype == DType::boolean || dtype == DType::uint64 ? dtype : DType::int64;
}

void TextSink::put(int64_t, ConstBytes from) {
  units_.add(from, unit_bytes_, std::bind_front(&TextSink::put_units, this));
}

// A round's text is no part of the budget, so it stays at a few megabytes.
void TextSink::put_units(ConstBytes from) {
  std::vector<u8> floats;
  if (array_.packing == Packing::record && has_extremes(array_.fields)) {
    floats.assign(from.begin(), from.end());
    if (!turn_into_floats(array_.fields, floats.data())) std::ranges::fill(types_, DType::float64);
    from = floats;
  }
  const int64_t values = std::ssize(types_);
  const int64_t piece = ceil_div(2048, values);
  if (count_ == 0) emit(opening());
  while (!from.empty()) {
    const int64_t count = std::min<int64_t>(64 * piece, from.size() / unit_bytes_);
    std::vector<std::string> texts(ceil_div(count, piece));
    in_parallel(count, piece, [&](Range part) {
      std::string text;  // neighbours in the vector share a cache line
      print(from.subspan(part.begin * unit_bytes_, part.size() * unit_bytes_),
            count_ + part.begin * values, text);
      texts[part.begin / piece] = std::move(text);
    });
    std::string all;
    for (const std::string& text : texts) all += text;
    emit(all);
    count_ += count * values;
    from = from.subspan(count * unit_bytes_);
  }
}

void TextSink::archive(Archive& archive) {
  FileSink::archive(archive);
  archive(count_);
  units_.archive(archive);
}

void TextSink::sync() {
  emit((count_ == 0 ? opening() : "") + closing(count_));
  FileSink::sync();
}

double TextSink::float_at(const u8* element, int part) {
  return value_at<f64>(element + part * sizeof(f64));
}

// Whole numbers are written in full, since a record holds its counts as floats.
void TextSink::print_float(double value, std::string& text) {
  const bool whole = value == std::floor(value) && std::abs(value) < 0x1p53 && value != 0;
  whole ? print_number(static_cast<i64>(value), text) : print_number(value, text);
}

void TextSink::print_integer(DType type, const u8* element, std::string& text) {
  if (type == DType::boolean) return text.push_back(*element != 0 ? '1' : '0');
  type == DType::int64 ? print_number(value_at<i64>(element), text)
                       : print_number(value_at<u64>(element), text);
}

void TextSink::emit(std::string_view text) {
  file_.append(text);
  const size_t whole_lines = text.rfind('\n') + 1;
  if (file_.is_live() && whole_lines > 0)
    file_.publish(static_cast<int64_t>(emitted_ + whole_lines));
  emitted_ += text.size();
}

}  // namespace flowrun
