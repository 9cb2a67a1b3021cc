#include "runtime/io/formats/flat_container.hpp"

#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/container.hpp"

namespace flowrun {
namespace {

// Its tiles are slabs, which are written where they belong.
class FlatContainer final : public Container {
 public:
  FlatContainer(const std::string& path, LayOut lay_out, OtherContent other_content)
      : output_{path}, lay_out_{lay_out}, other_content_{other_content} {
    if (!output_.is_regular() || compression_of(path) != Compression::none)
      throw InputError{
          "several datasets are written by seeking, so they need a plain, regular file"};
  }

  const std::filesystem::path& target() const override { return output_.target(); }
  std::string replaces() const override { return output_.replaces(); }
  CodecChoice::Name usual_codec() const override { return CodecChoice::Name::none; }
  void persist() override {}  // it is never resumed or shared

  void adapt(OutputArray& array, CodecChoice) const override {
    if (!array.info.frames)
      throw InputError{"a dataset that shares this file needs a length that is known at the start"};
    array.grid = Tiling::of_slabs(array.grid.shape, array.grid.item_bytes);
  }

  void refuse_to_lose_content() const override {
    lay_out_(infos());
    refuse_to_lose(output_, infos(), other_content_);
  }

 private:
  std::vector<ArrayInfo> infos() const {
    std::vector<ArrayInfo> all;
    for (const OutputArray& array : arrays()) all.push_back(array.info);
    return all;
  }

  bool takes_any_order(const OutputArray&) const override { return true; }

  void open() override {
    const FlatLayout layout = lay_out_(infos());
    offsets_ = layout.offsets;
    output_.open({});
    for (const auto& [offset, text] : layout.texts) output_.write_at(offset, as_bytes(text));
  }

  void put(size_t array, const EncodedTile& tile) override {
    const Tiling& grid = arrays()[array].grid;
    const Shape origin = grid.origin_of(tile.number);
    int64_t first = 0;
    for (size_t axis = 0; axis < origin.size(); ++axis)
      first = first * grid.shape[axis] + origin[axis];
    output_.write_at(offsets_[array] + first * grid.item_bytes,
                     tile.bytes.first(elements(grid.extent_at(origin)) * grid.item_bytes));
  }

  void sync() override { output_.sync(); }
  void commit() override { output_.commit(); }

  OutputFile output_;
  LayOut lay_out_;
  OtherContent other_content_;
  std::vector<int64_t> offsets_;
};

}  // namespace

std::shared_ptr<Container> make_flat_container(const std::string& path, LayOut lay_out,
                                               OtherContent other_content) {
  return std::make_shared<FlatContainer>(path, lay_out, other_content);
}

void refuse_to_lose(const OutputFile& file, std::span<const ArrayInfo> arrays,
                    OtherContent other_content) {
  if (!file.is_regular() || FileVersion::of(file.target()).size == 0) return;
  std::string other;
  try {
    other = other_content(file.target(), arrays);
  } catch (const InputError& error) {
    throw InputError{
        fmt::format("can't tell what replacing '{}' would lose: {}", file.name(), error.what())};
  }
  if (!other.empty()) refuse_to_replace(file.name(), other);
}

}  // namespace flowrun
