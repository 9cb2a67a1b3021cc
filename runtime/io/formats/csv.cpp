// One line for each frame, under a header if it is a record.
#include "runtime/io/formats/text_sink.hpp"

namespace flowrun {
namespace {

class CsvSink final : public TextSink {
 public:
  CsvSink(OutputFile file, const ArrayInfo& array) : TextSink{std::move(file), array} {
    // As in np.savetxt, the first axis runs down the page.
    const bool frame_is_table =
        !array.has_stream_axis && array.fields.empty() && !array.frame.empty();
    columns_ = elements(std::span{array.frame}.subspan(frame_is_table ? 1 : 0));
  }

 private:
  std::string opening() const override {
    return array_.fields.empty() ? "" : fmt::format("{}\n", fmt::join(array_.fields, ","));
  }

  void print(ConstBytes elements, int64_t index, std::string& text) const override {
    const bool inexact = is_inexact(array_.dtype);
    const bool complex = is_complex(array_.dtype);
    int64_t column = index % columns_;
    for (size_t at = 0; at < elements.size(); at += item_bytes_) {
      const u8* element = &elements[at];
      inexact ? print_float(float_at(element), text) : print_integer(element, text);
      if (complex) text += fmt::format("{:+}j", float_at(element, 1));
      if (++column == columns_) column = 0;
      text += column == 0 ? '\n' : ',';
    }
  }

  int64_t columns_;
};

}  // namespace

Format csv_format() {
  return {"csv", {".csv"}, nullptr, TextSink::written_as, make_simple_sink<CsvSink>};
}

}  // namespace flowrun
