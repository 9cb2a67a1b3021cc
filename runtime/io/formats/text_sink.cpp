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

DType TextSink::written_as(DType dtype) {
  if (is_inexact(dtype)) return is_complex(dtype) ? DType::complex128 : DType::float64;
  return dtype == DType::boolean || dtype == DType::uint64 ? dtype : DType::int64;
}

// A round's text is no part of the budget, so it stays at a few megabytes.
void TextSink::put(int64_t, ConstBytes from) {
  constexpr int64_t kPiece = 2048;
  constexpr int64_t kRound = 64 * kPiece;
  if (count_ == 0 && !from.empty()) emit(opening());
  while (!from.empty()) {
    const int64_t count = std::min<int64_t>(kRound, from.size() / item_bytes_);
    std::vector<std::string> texts(ceil_div(count, kPiece));
    in_parallel(count, kPiece, [&](Range part) {
      std::string text;  // neighbours in the vector share a cache line
      print(from.subspan(part.begin * item_bytes_, part.size() * item_bytes_), count_ + part.begin,
            text);
      texts[part.begin / kPiece] = std::move(text);
    });
    std::string all;
    for (const std::string& text : texts) all += text;
    emit(all);
    count_ += count;
    from = from.subspan(count * item_bytes_);
  }
}

void TextSink::archive(Archive& archive) {
  FileSink::archive(archive);
  archive(count_);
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

void TextSink::print_integer(const u8* element, std::string& text) const {
  if (array_.dtype == DType::boolean) return text.push_back(*element != 0 ? '1' : '0');
  array_.dtype == DType::int64 ? print_number(value_at<i64>(element), text)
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
