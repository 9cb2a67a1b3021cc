#pragma once

#include "runtime/io/formats/file_sink.hpp"
#include "runtime/io/whole_units.hpp"

namespace flowrun {

// What the text formats share: each element is printed with the fewest digits that keep its value.
class TextSink : public FileSink {
 public:
  TextSink(OutputFile file, ArrayInfo array);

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
  static void print_integer(DType type, const u8* element, std::string& text);

  // The written type of a value in a row, which for a record without one dtype is its field's.
  DType type_in(int64_t column) const { return types_[types_.size() > 1 ? column : 0]; }
  static bool is_float(DType written) { return written >= DType::float64; }
  // Even a truth value takes a whole word in a record.
  size_t width_of(DType written) const {
    if (written == DType::complex128) return 16;
    return written == DType::boolean && array_.packing != Packing::record ? 1 : 8;
  }

  ArrayInfo array_;

 private:
  void put_units(ConstBytes from);
  void emit(std::string_view text);

  std::vector<DType> types_;
  size_t unit_bytes_ = 0;  // of one value of each of those types
  WholeUnits units_;
  int64_t count_ = 0;  // elements printed
  size_t emitted_ = 0;
};

}  // namespace flowrun
