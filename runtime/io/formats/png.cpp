// A line plot or an image of the result.
#include "runtime/io/formats/text_sink.hpp"
#include "runtime/io/plot/plot.hpp"

namespace flowrun {
namespace {

// A result of one frame is drawn as that frame.
int64_t columns_of(const ArrayInfo& array) {
  const bool one_frame = array.frames == 1 && !array.frame.empty();
  return elements(std::span{array.frame}.subspan(one_frame ? 1 : 0));
}

class PngSink final : public FileSink {
 public:
  PngSink(OutputFile file, const ArrayInfo& array)
      : FileSink{std::move(file)},
        plot_{columns_of(array), std::filesystem::path{file_.name()}.stem()} {}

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

}  // namespace

Format png_format() { return {"png", {".png"}, nullptr, written_as, make_simple_sink<PngSink>}; }

}  // namespace flowrun
