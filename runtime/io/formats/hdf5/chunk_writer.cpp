// Writing HDF5 in chunks. They come already encoded, so the library only stores and indexes them.
#include "runtime/io/formats/hdf5/chunk_writer.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/io/formats/hdf5/attributes.hpp"
#include "runtime/io/formats/hdf5/filters.hpp"
#include "runtime/io/formats/hdf5/netcdf_layout.hpp"
#include "runtime/io/formats/hdf5/replacing.hpp"

namespace flowrun::hdf5 {
namespace {

using Sizes = std::vector<hsize_t>;
using Inner = TileCodec::Inner;

Sizes sizes_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

std::vector<TileCodec> codecs_for(CodecChoice choice, int64_t item_bytes) {
  using enum CodecChoice::Name;
  using Kind = TileCodec::Kind;
  if (choice.name == none) return {};
  if (choice.name == bitshuffle_lz4) return {{Kind::bitshuffle, item_bytes, 0, Inner::lz4}};
  if (choice.name == blosc_lz4) return {{Kind::blosc, item_bytes, choice.level, Inner::lz4}};
  if (choice.name == blosc_zstd) return {{Kind::blosc, item_bytes, choice.level, Inner::zstd}};
  const TileCodec compressor{choice.name == zstd ? Kind::zstd : Kind::zlib, 1, choice.level};
  if (item_bytes == 1) return {compressor};
  return {{Kind::shuffle, item_bytes}, compressor};
}

// An optional filter needn't be one that the library has.
void add_filter(const Id& creation, const TileCodec& codec, int64_t tile_bytes) {
  const auto add = [&](H5Z_filter_t filter, const std::vector<int64_t>& given) {
    const std::vector<unsigned> parameters{given.begin(), given.end()};
    checked(FLOWRUN_H5(Pset_filter)(creation, filter, H5Z_FLAG_OPTIONAL, parameters.size(),
                                    parameters.data()));
  };
  if (codec.kind == TileCodec::Kind::shuffle) return add(kShuffle, {codec.item_bytes});
  if (codec.kind == TileCodec::Kind::zlib) return add(kDeflate, {codec.level});
  if (codec.kind == TileCodec::Kind::zstd) return add(kZstd, {codec.level});
  if (codec.kind == TileCodec::Kind::blosc) {
    // Two versions come first, and the byte shuffle and the compressor last.
    return add(kBlosc, {2, 2, codec.item_bytes, tile_bytes, codec.level, 1,
                        codec.inner == Inner::zstd ? 5 : 1});
  }
  // The usual blocks, and LZ4. The original filter would put a version and the item's size before
  // them.
  if (!own_filters().contains(kBitshuffle)) return add(kBitshuffle, {0, 2});
  add(kBitshuffle, {0, 4, codec.item_bytes, 0, 2});
}

class ChunkWriter final : public Container {
 public:
  ChunkWriter(std::string path, bool is_netcdf) : output_{std::move(path)}, is_netcdf_{is_netcdf} {
    if (!output_.is_regular())
      throw InputError{"chunks are written by seeking, so they need a regular file"};
  }

  // The library can't close a file that it can't write, and then crashes when the process ends. So
  // what is left of a draft goes to memory instead.
  ~ChunkWriter() override {
    if (!file_) return;
    const Lock held = lock();
    void* stream = nullptr;
    const File nowhere{memfd_create("hdf5", MFD_CLOEXEC), ""};
    if (FLOWRUN_H5(Fget_vfd_handle)(*file_, H5P_DEFAULT, &stream) >= 0)
      dup2(nowhere.descriptor(), fileno(*static_cast<FILE**>(stream)));
  }

  const std::filesystem::path& target() const override { return output_.target(); }
  std::string replaces() const override { return output_.replaces(); }
  CodecChoice::Name usual_codec() const override { return CodecChoice::Name::none; }
  void persist() override {}  // it is never resumed or shared

  void adapt(OutputArray& array, CodecChoice choice) const override {
    if (!array.shard.empty()) throw InputError{"only Zarr has shards"};
    if (is_stored_only(array.info.dtype))
      throw InputError{fmt::format("chunks can't hold {}", name_of(array.info.dtype))};
    Tiling& grid = array.grid;
    for (size_t axis = 0; axis < grid.tile.size(); ++axis)
      grid.tile[axis] = std::clamp<int64_t>(grid.shape[axis], 1, grid.tile[axis]);
    if (array.rank() > 0) array.codecs = codecs_for(choice, grid.item_bytes);
  }

  void refuse_to_lose_content() const override {
    if (!FileVersion::of(target()).exists()) return;
    Content written{.datasets = {}, .has_dimensions = is_netcdf_};
    if (is_netcdf_) {
      for (const std::string& path : SharedAxes{arrays()}.written)
        written.datasets.insert("/" + path);
      written.root_attributes = {"_NCProperties"};  // the versions of the libraries that wrote it
    }
    for (const OutputArray& array : arrays()) {
      written.datasets.insert("/" + array.name());
      for (const auto& entry : attributes_for(array.info, "/" + array.name()).of_file)
        written.root_attributes.insert(entry.first);
    }
    hdf5::refuse_to_lose_content(output_.name(), written);
  }

 private:
  template <class Action>
  void writing(Action action) const {
    const Lock held = lock();
    errno = 0;
    try {
      action();
    } catch (const InputError& error) {
      if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO)
        throw IoError{failure_text("write", output_.name(), errno)};
      throw IoError{fmt::format("can't write '{}': {}", output_.name(), error.what())};
    }
  }

  // A limit on the size of files holds in memory too, so the library must never reach it.
  void require_room_for(int64_t bytes) const {
    constexpr int64_t kForTheIndex = 16 * KiB;
    rlimit limit{};
    hsize_t size = 0;
    checked(FLOWRUN_H5(Fget_filesize)(*file_, &size));
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size + bytes + kForTheIndex > limit.rlim_cur)
      throw IoError{failure_text("write", output_.name(), EFBIG)};
  }

  Id creation_of(const std::string& kind) const {
    if (is_netcdf_) return ordered_creation(kind);
    Id creation = properties(kind);
    checked(FLOWRUN_H5(Pset_obj_track_times)(creation, false));
    return creation;
  }

  void create_groups(const std::string& name) const {
    for (size_t end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
      const std::string group = name.substr(0, end);
      if (FLOWRUN_H5(Lexists)(*file_, group.c_str(), H5P_DEFAULT) > 0) continue;
      const Id made{FLOWRUN_H5(Gcreate2)(*file_, group.c_str(), H5P_DEFAULT,
                                         creation_of("GROUP_CREATE"), H5P_DEFAULT)};
    }
  }

  Id create_dataset(const OutputArray& array) const {
    const int rank = static_cast<int>(array.rank());
    const Sizes sizes = sizes_of(array.shape());
    Sizes most = sizes;
    const Id creation = creation_of("DATASET_CREATE");
    if (rank > 0) {
      if (sizes[0] == 0) most[0] = H5S_UNLIMITED;
      checked(FLOWRUN_H5(Pset_chunk)(creation, rank, sizes_of(array.grid.tile).data()));
    }
    for (const TileCodec& codec : array.codecs)
      add_filter(creation, codec, array.grid.tile_bytes());
    const Id space{FLOWRUN_H5(Screate_simple)(rank, sizes.data(), most.data())};
    create_groups(array.name());
    Id dataset{FLOWRUN_H5(Dcreate2)(*file_, array.name().c_str(), type_of(array.info.dtype), space,
                                    H5P_DEFAULT, creation, H5P_DEFAULT)};
    if (is_netcdf_) {
      add_netcdf_attributes(dataset, array.info.meta.entries());
      return dataset;
    }
    const Attributes attributes = attributes_for(array.info, "/" + array.name());
    add_attributes(*file_, attributes.of_file);
    add_attributes(dataset, attributes.of_dataset);
    return dataset;
  }

  void open() override {
    constexpr unsigned kTruncate = 2;
    output_.open({});
    writing([&] {
      register_filters();  // so that no plugin is asked to describe them
      const Id access = properties("FILE_ACCESS");
      checked(FLOWRUN_H5(Pset_fapl_stdio)(access));  // the default driver wants a file with a name
      // The format of 1.8, which every reader knows, allows attributes of any size.
      checked(FLOWRUN_H5(Pset_libver_bounds)(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
      file_.emplace(FLOWRUN_H5(Fcreate)(output_.file()->buffered.link().c_str(), kTruncate,
                                        creation_of("FILE_CREATE"), access));
      for (const OutputArray& array : arrays()) datasets_.push_back(create_dataset(array));
    });
  }

  void put(size_t index, const EncodedTile& tile) override {
    const OutputArray& array = arrays()[index];
    const Id& dataset = datasets_[index];
    writing([&] {
      require_room_for(std::ssize(tile.bytes));
      if (array.rank() == 0) {
        checked(FLOWRUN_H5(Dwrite)(dataset, type_of(array.info.dtype), H5S_ALL, H5S_ALL,
                                   H5P_DEFAULT, tile.bytes.data()));
        return;
      }
      if (!array.info.frames)
        checked(FLOWRUN_H5(Dset_extent)(dataset, sizes_of(array.shape()).data()));
      checked(FLOWRUN_H5(Dwrite_chunk)(dataset, H5P_DEFAULT, 0,
                                       sizes_of(array.grid.origin_of(tile.number)).data(),
                                       tile.bytes.size(), tile.bytes.data()));
    });
    const int64_t size = std::ssize(tile.bytes);
    output_.write_behind(written_.fetch_add(size), size);
  }

  void sync() override {
    writing([&] {
      if (is_netcdf_) add_dimensions(*file_, arrays(), datasets_);
      datasets_.clear();
      checked(FLOWRUN_H5(Fflush)(*file_, H5F_SCOPE_LOCAL));
      file_.reset();
    });
    output_.sync();
  }

  void commit() override { output_.commit(); }

  OutputFile output_;
  bool is_netcdf_;
  std::optional<Id> file_;
  std::vector<Id> datasets_;
  std::atomic<int64_t> written_ = 0;
};

}  // namespace

std::shared_ptr<Container> make_container(const std::string& path) {
  return std::make_shared<ChunkWriter>(path, false);
}

std::shared_ptr<Container> make_netcdf_container(const std::string& path) {
  return std::make_shared<ChunkWriter>(path, true);
}

DType written_as_netcdf(DType dtype) {
  if (is_complex(dtype))
    throw InputError{"NetCDF has no complex numbers; write their parts, or use .h5 or .zarr"};
  if (dtype == DType::float16 || dtype == DType::bfloat16) return DType::float32;
  return dtype == DType::boolean ? DType::int8 : info(dtype).widened;
}

}  // namespace flowrun::hdf5
