#pragma once

#include <cmath>
#include <cstring>

#include "runtime/io/formats/file_sink.hpp"

namespace flowrun {

// What the text formats share: each element is printed with the fewest digits that keep its value.
class TextSink : public FileSink {
 public:
  TextSink(OutputFile file, ArrayInfo array)
      : FileSink{std::move(file)}, array_{std::move(array)} {}

  // Floats are widened to float64, so that a reader gets exactly the values that were computed.
  static DType written_as(DType dtype) {
    if (is_inexact(dtype)) return is_complex(dtype) ? DType::complex128 : DType::float64;
    return dtype == DType::boolean || dtype == DType::uint64 ? dtype : DType::int64;
  }

  void put(int64_t, ConstBytes from) final {
    constexpr size_t kBuffered = 1 << 16;
    const size_t size = bytes_of(array_.dtype, 1);
    for (size_t at = 0; at < from.size(); at += size) {
      print(&from[at]);
      ++count_;
      if (text_.size() >= kBuffered) flush();
    }
    flush();
  }

  bool can_resume() const final { return file_.is_seekable(); }
  void archive(Archive& archive) final {
    FileSink::archive(archive);
    archive(text_, count_);
  }

  void sync() final {
    print_end();
    flush();
    FileSink::sync();
  }

 protected:
  virtual void print(const u8* element) = 0;
  virtual void print_end() = 0;

  template <class T>
  static T part(const u8* element, int which = 0) {
    T value;
    std::memcpy(&value, element + which * sizeof value, sizeof value);
    return value;
  }

  std::string integer_text(const u8* element) const {
    if (array_.dtype == DType::boolean) return *element != 0 ? "1" : "0";
    return array_.dtype == DType::int64 ? std::to_string(part<i64>(element))
                                        : std::to_string(part<u64>(element));
  }

  // Whole numbers are written in full, since a record holds its counts as floats.
  static std::string float_text(double value) {
    const bool whole = value == std::floor(value) && std::abs(value) < 0x1p53 && value != 0;
    return whole ? fmt::format("{:.0f}", value) : fmt::format("{}", value);
  }

  ArrayInfo array_;
  std::string text_;
  int64_t count_ = 0;  // elements printed

 private:
  void flush() {
    file_.append(text_);
    const size_t whole_lines = text_.rfind('\n') + 1;
    if (file_.is_live() && whole_lines > 0)
      file_.publish(static_cast<int64_t>(flushed_ + whole_lines));
    flushed_ += text_.size();
    text_.clear();
  }

  size_t flushed_ = 0;
};

template <class T>
std::shared_ptr<Sink> make_simple_sink(OutputFile file, const ArrayInfo& array, IoMode) {
  return std::make_shared<T>(std::move(file), array);
}

}  // namespace flowrun
