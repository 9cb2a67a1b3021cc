// Nested arrays, or an object for a record.
#include <cmath>

#include "runtime/io/formats/json_string.hpp"
#include "runtime/io/formats/text_sink.hpp"

namespace flowrun {
namespace {

class JsonSink final : public TextSink {
 public:
  using TextSink::TextSink;

 private:
  std::string opening() const override {
    return is_record() ? "{" : array_.has_stream_axis ? "[" : "";
  }

  void print(ConstBytes elements, int64_t index, std::string& text) const override {
    for (size_t at = 0; at < elements.size(); ++index) {
      const DType type = type_in(array_.packing == Packing::record ? index % array_.frame[0] : 0);
      const size_t boundaries = axes_ending_before(index);
      if (index > 0) text.append(boundaries, ']') += boundaries > 0 || is_record() ? ",\n " : ", ";
      text.append(boundaries, '[');
      if (is_record()) text += json_string(array_.fields[index].name) + ": ";
      print_value(type, &elements[at], text);
      at += width_of(type);
    }
  }

  std::string closing(int64_t count) const override {
    return std::string(count > 0 ? axes_ending_before(0) : 0, ']') + (is_record() ? "}\n"
                                                                      : array_.has_stream_axis
                                                                          ? "]\n"
                                                                          : "\n");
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

  static void print_value(DType type, const u8* element, std::string& text) {
    const auto print_part = [&](int part) {
      const double value = float_at(element, part);
      std::isfinite(value) ? print_float(value, text) : static_cast<void>(text += "null");
    };
    if (type == DType::complex128) {
      for (const int part : {0, 1}) {
        text += part == 0 ? "[" : ", ";
        print_part(part);
      }
      text += ']';
    } else if (type == DType::boolean) {
      text += *element != 0 ? "true" : "false";
    } else {
      is_float(type) ? print_part(0) : print_integer(type, element, text);
    }
  }
};

}  // namespace

Format json_format() {
  return {"json", {".json"}, nullptr, TextSink::written_as, make_simple_sink<JsonSink>};
}

}  // namespace flowrun
