// Writing Zarr v3. Each chunk is a file of its own, so threads and ranks need nothing of each
// other, and a job that resumes just writes some of them again.
#include "runtime/io/formats/zarr/write.hpp"

#include "runtime/io/formats/shared_axes.hpp"
#include "runtime/io/formats/zarr/documents.hpp"
#include "runtime/io/formats/zarr/replacing.hpp"
#include "runtime/io/formats/zarr/shard_writer.hpp"
#include "runtime/io/output_folder.hpp"

namespace flowrun::zarr {
namespace {

// Zarr has no shuffle but Blosc's.
std::vector<TileCodec> codecs_for(CodecChoice choice, int64_t item_bytes) {
  using enum CodecChoice::Name;
  const TileCodec checksum{TileCodec::Kind::crc32c};
  if (choice.name == none) return {checksum};
  TileCodec compressor{TileCodec::Kind::blosc, item_bytes, choice.level};
  if (choice.name == zstd) compressor.kind = TileCodec::Kind::zstd;
  if (choice.name == gzip) compressor.kind = TileCodec::Kind::gzip;
  compressor.inner = choice.name == blosc_zstd ? TileCodec::Inner::zstd : TileCodec::Inner::lz4;
  compressor.shuffles_bits = choice.name == bitshuffle_lz4;
  return {compressor, checksum};
}

class Writer final : public Container {
 public:
  explicit Writer(std::string path) : folder_{std::move(path)} {}

  const std::filesystem::path& target() const override { return folder_.target(); }
  std::string replaces() const override { return folder_.replaces(); }
  CodecChoice::Name usual_codec() const override { return CodecChoice::Name::blosc_zstd; }

  void adapt(OutputArray& array, CodecChoice choice) const override {
    for (const std::filesystem::path& part : std::filesystem::path{array.name()}) {
      if (!is_plain_name(part.native()))
        throw InputError{fmt::format("Zarr doesn't allow the name '{}'", part.native())};
    }
    array.codecs = codecs_for(choice, array.grid.item_bytes);
  }

  int64_t memory_for(const OutputArray& array) const override {
    return array.shard.empty() ? 0 : ShardWriter::memory_for(array);
  }

  void refuse_to_lose_content() const override {
    require_outside_stores(target(), folder_.name());
    if (replaces().empty()) return;
    require_only(target(), folder_.name(),
                 is_group() ? SharedAxes{arrays()}.written : std::set<std::string>{""});
  }

  void persist() override { folder_.persist(); }

 private:
  // An array's coordinates can only lie beside it.
  bool is_group() const {
    const ArrayInfo& first = arrays()[0].info;
    const auto has_coordinate = [](const Scale& axis) {
      return axis.dimension.coordinate != nullptr;
    };
    return size() > 1 || !first.dataset.empty() ||
           std::ranges::any_of(first.meta.axes, has_coordinate);
  }

  std::string key_of(const OutputArray& array, const Shape& position) const {
    return (is_group() ? array.name() + "/" : "") + chunk_key(position, array.rank());
  }

  // They are all made by the first call, which comes before any tile.
  std::map<size_t, ShardWriter>& shard_writers() {
    for (; prepared_ < size(); ++prepared_) {
      const OutputArray& array = arrays()[prepared_];
      const auto write = [this, &array](const Shape& shard, int64_t offset, ConstBytes bytes) {
        folder_.write(key_of(array, shard), offset, bytes);
      };
      if (!array.shard.empty()) shard_writers_.try_emplace(prepared_, array, write);
    }
    return shard_writers_;
  }

  bool takes_any_order(const OutputArray& array) const override { return array.shard.empty(); }
  bool can_resume() const override { return true; }

  void archive(size_t array, Archive& archive) override {
    folder_.archive(archive);
    if (!arrays()[array].shard.empty()) shard_writers().at(array).archive(archive);
  }

  void open() override {
    folder_.open();
    shard_writers();
  }

  bool share(Ranks& ranks) override { return folder_.share(ranks, "zarr.json"); }

  void put(size_t index, const EncodedTile& tile) override {
    const OutputArray& array = arrays()[index];
    if (!array.shard.empty()) return shard_writers_.at(index).put(tile);
    folder_.write(key_of(array, array.grid.position_of(tile.number)), 0, tile.bytes);
  }

  // A draft may wait for days to be resumed, and a chunk that it has lost would read as zeros.
  void require_every_file(const OutputArray& array) const {
    Tiling files{array.grid.shape, array.shard.empty() ? array.grid.tile : array.shard, 1};
    if (array.rank() > 0) files.shape = array.shape();
    for (int64_t k = 0, count = files.count(); k < count; ++k) {
      const std::string key = key_of(array, files.position_of(k));
      if (folder_.has(key)) continue;
      throw IoError{
          fmt::format("the draft of '{}' has lost '{}'; run with --restart", folder_.name(), key)};
    }
  }

  void write_coordinates() const {
    for (const SharedAxes::Axis& axis : SharedAxes{arrays()}.axes) {
      if (!axis.coordinate || axis.length == 0) continue;
      folder_.write(axis.path() + "/" + chunk_key({0}, 1), 0,
                    encode(codecs_for({}, 1), stored_values(*axis.coordinate)));
    }
  }

  void sync() override {
    for (auto& [array, shards] : shard_writers_) shards.finish();
    for (const OutputArray& array : arrays()) require_every_file(array);
    write_coordinates();
    for (const auto& [key, text] : documents_for(arrays(), is_group()))
      folder_.write(key, 0, {reinterpret_cast<const u8*>(text.data()), text.size()});
    folder_.persist();
  }

  void commit() override { folder_.commit(); }

  OutputFolder folder_;
  std::map<size_t, ShardWriter> shard_writers_;
  size_t prepared_ = 0;
};

}  // namespace

DType written_as(DType dtype) {
  if (dtype != DType::bfloat16 && !is_stored_only(dtype)) return dtype;
  throw InputError{fmt::format("Zarr can't hold {}; set another dtype", name_of(dtype))};
}

std::shared_ptr<Container> make_container(const std::string& path) {
  return std::make_shared<Writer>(path);
}

}  // namespace flowrun::zarr
