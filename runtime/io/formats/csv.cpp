// One line for each frame, under a header if it is a record.
#include "runtime/io/formats/text_sink.hpp"

namespace flowrun {
namespace {

// A spreadsheet would take a leading sign for a formula, unless an apostrophe marks it as text.
std::string cell_of(std::string name) {
  if (name.find_first_of("=+-@\t\r") == 0) name.insert(0, "'");
  if (name.find_first_of(",;\"\t\r\n") == std::string::npos) return name;
  std::string quoted = "\"";
  for (const char letter : name) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

class CsvSink final : public TextSink {
 public:
  CsvSink(OutputFile file, const ArrayInfo& array) : TextSink{std::move(file), array} {
    // As in np.savetxt, the first axis runs down the page.
    const bool frame_is_table =
        !array.has_stream_axis && array.fields.empty() && !array.frame.empty();
    columns_ = elements(std::span{array_.frame}.subspan(frame_is_table ? 1 : 0));
  }

 private:
  std::string opening() const override {
    std::vector<std::string> cells;
    for (const RecordField& field : array_.fields) cells.push_back(cell_of(field.name));
    return cells.empty() ? "" : fmt::format("{}\n", fmt::join(cells, ","));
  }

  void print(ConstBytes elements, int64_t index, std::string& text) const override {
    int64_t column = index % columns_;
    for (size_t at = 0; at < elements.size();) {
      const DType type = type_in(column);
      const u8* element = &elements[at];
      at += width_of(type);
      is_float(type) ? print_float(float_at(element), text) : print_integer(type, element, text);
      if (type == DType::complex128) text += fmt::format("{:+}j", float_at(element, 1));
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
