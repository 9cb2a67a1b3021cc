#pragma once

#include "runtime/io/formats/file_sink.hpp"

namespace flowrun {

// What the text formats share: each element is printed with the fewest digits that keep its value.
class TextSink : public FileSink {
 public:
  TextSink(OutputFile file, ArrayInfo array)
      : FileSink{std::move(file)}, array_{std::move(array)} {}

  // Floats are widened to float64, so that a reader gets exactly the values that were computed.
  static DType written_as(DType dtype);

  void put(int64_t offset, ConstBytes from) final;
  bool can_resume() const final { return file_.is_seekable(); }
  void archive(Archive& archive) final;
  void sync() final;

 protected:
  // What comes before the first element, and after `count` of them.
  virtual std::string opening() const { return ""; }
  virtual std::string closing(int64_t /*count*/) const { return ""; }
  // Appends elements, of which the first is number `index`. Several threads call it at once.
  virtual void print(ConstBytes elements, int64_t index, std::string& text) const = 0;

  static double float_at(const u8* element, int part = 0);
  static void print_float(double value, std::string& text);
  void print_integer(const u8* element, std::string& text) const;

  ArrayInfo array_;
  size_t item_bytes_ = bytes_of(array_.dtype, 1);

 private:
  void emit(std::string_view text);

  int64_t count_ = 0;  // elements printed
  size_t emitted_ = 0;
};

}  // namespace flowrun
