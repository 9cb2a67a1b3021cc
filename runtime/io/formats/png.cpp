// A line plot or an image of the result.
#include "runtime/io/formats/png.hpp"

#include "runtime/io/formats/file_sink.hpp"
#include "runtime/io/plot/plot.hpp"

namespace flowrun {
namespace {

bool is_one_frame(const ArrayInfo& array) { return array.frames == 1 && !array.frame.empty(); }

Plot plot_of(const ArrayInfo& array, const std::string& path) {
  const bool one_frame = is_one_frame(array);
  const auto row = std::span{array.frame}.subspan(one_frame ? 1 : 0);
  const size_t first = one_frame && array.has_stream_axis ? 1 : 0;
  const Scale columns = row.size() == 1 ? array.meta.axis(first + 1) : Scale{};
  return {table_to_draw(array),
          {std::filesystem::path{path}.stem(), array.meta.axis(first), columns}};
}

class PngSink final : public FileSink {
 public:
  PngSink(OutputFile file, const ArrayInfo& array)
      : FileSink{std::move(file)}, plot_{plot_of(array, file_.name())} {}

  void put(int64_t, ConstBytes from) override {
    plot_.add({reinterpret_cast<const double*>(from.data()), from.size() / sizeof(double)});
  }

  bool can_resume() const override { return true; }
  void archive(Archive& archive) override {
    FileSink::archive(archive);
    plot_.archive(archive);
  }

  void sync() override {
    file_.append(plot_.png());
    FileSink::sync();
  }

 private:
  Plot plot_;
};

DType written_as(DType dtype) {
  if (!is_complex(dtype)) return DType::float64;
  throw InputError{"a picture can't show complex numbers; take abs(x) or real(x) first"};
}

bool keeps(const std::string& name) { return std::ranges::count(axis_entry_names(), name) > 0; }

}  // namespace

plot::Table table_to_draw(const ArrayInfo& array) {
  if (is_one_frame(array)) return {array.frame[0], elements(std::span{array.frame}.subspan(1))};
  return {array.frames.value_or(0), elements(array.frame)};
}

Format png_format() {
  return {"png", {".png"}, nullptr, written_as, make_simple_sink<PngSink>, keeps};
}

}  // namespace flowrun
