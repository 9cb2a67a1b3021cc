// One line for each frame, under a header if it is a record.
#include "runtime/io/formats/text_sink.hpp"

namespace flowrun {
namespace {

class CsvSink final : public TextSink {
 public:
  CsvSink(OutputFile file, const ArrayInfo& array) : TextSink{std::move(file), array} {
    if (!array.fields.empty()) text_ = fmt::format("{}\n", fmt::join(array.fields, ","));
    // As in np.savetxt, the first axis runs down the page.
    const bool frame_is_table =
        !array.has_stream_axis && array.fields.empty() && !array.frame.empty();
    columns_ = elements(std::span{array.frame}.subspan(frame_is_table ? 1 : 0));
  }

 private:
  void print(const u8* element) override {
    text_ += is_inexact(array_.dtype) ? float_text(part<f64>(element)) : integer_text(element);
    if (is_complex(array_.dtype)) text_ += fmt::format("{:+}j", part<f64>(element, 1));
    text_ += (count_ + 1) % columns_ == 0 ? '\n' : ',';
  }

  void print_end() override {}

  int64_t columns_;
};

}  // namespace

Format csv_format() {
  return {"csv", {".csv"}, nullptr, TextSink::written_as, make_simple_sink<CsvSink>};
}

}  // namespace flowrun
