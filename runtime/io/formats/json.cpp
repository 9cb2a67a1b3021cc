// Nested arrays, or an object for a record.
#include "runtime/io/formats/text_sink.hpp"

namespace flowrun {
namespace {

class JsonSink final : public TextSink {
 public:
  using TextSink::TextSink;

 private:
  void print(const u8* element) override {
    const size_t boundaries = axes_ending_before(count_);
    if (count_ > 0) {
      text_.append(boundaries, ']');
      text_ += boundaries > 0 || is_record() ? ",\n " : ", ";
    } else if (array_.has_stream_axis || is_record()) {
      text_ += is_record() ? '{' : '[';
    }
    text_.append(boundaries, '[');
    if (is_record()) text_ += fmt::format("\"{}\": ", array_.fields[count_]);
    text_ += value_text(element);
  }

  void print_end() override {
    if (count_ > 0) text_.append(axes_ending_before(0), ']');
    if (array_.has_stream_axis) text_ += count_ == 0 ? "[]" : "]";
    text_ += is_record() ? "}\n" : "\n";
  }

  bool is_record() const { return !array_.fields.empty() && !array_.has_stream_axis; }

  size_t axes_ending_before(int64_t index) const {
    if (is_record()) return 0;
    size_t axes = 0;
    for (auto size = array_.frame.rbegin(); size != array_.frame.rend() && index % *size == 0;
         ++size) {
      index /= *size;
      ++axes;
    }
    return axes;
  }

  std::string value_text(const u8* element) const {
    const auto number = [&](int which) {
      const auto value = part<f64>(element, which);
      return std::isfinite(value) ? float_text(value) : "null";
    };
    if (is_complex(array_.dtype)) return fmt::format("[{}, {}]", number(0), number(1));
    if (array_.dtype == DType::boolean) return *element != 0 ? "true" : "false";
    return is_inexact(array_.dtype) ? number(0) : integer_text(element);
  }
};

}  // namespace

Format json_format() {
  return {"json", {".json"}, nullptr, TextSink::written_as, make_simple_sink<JsonSink>};
}

}  // namespace flowrun
