#include "runtime/io/formats/netcdf/read.hpp"

#include <fcntl.h>

#include "runtime/base/text.hpp"
#include "runtime/io/coordinates.hpp"
#include "runtime/io/formats/datasets.hpp"
#include "runtime/io/formats/hdf5/read.hpp"
#include "runtime/io/formats/netcdf/classic_header.hpp"

namespace flowrun::netcdf {
namespace {

// A variable's bytes: equal pieces, at equal distances.
struct Pieces {
  int64_t offset;
  int64_t count;
  int64_t bytes;
  int64_t stride;

  int64_t end() const { return count == 0 ? 0 : offset + times(count - 1, stride) + bytes; }

  // Pieces that lie close are fetched together, with what is between them.
  void read(const File& file, int64_t first, Bytes to) const {
    const int64_t last = std::min(count, first + std::ssize(to) / bytes);
    const int64_t together = stride - bytes < 4 * KiB ? ceil_div(256 * KiB, stride) : 1;
    std::vector<u8> fetched;
    for (int64_t begin = first; begin < last; begin += together) {
      const int64_t size = std::min(together, last - begin);
      fetched.resize((size - 1) * stride + bytes);
      file.read_at(offset + begin * stride, fetched);
      for (int64_t k = 0; k < size; ++k)
        std::copy_n(&fetched[k * stride], bytes, &to[(begin + k - first) * bytes]);
    }
  }
};

// For records that are too small to be a part of the file each.
StoredArray gathered(const std::string& path, const Variable& variable, const Pieces& pieces) {
  StoredArray array{{variable.shape, variable.shape, bytes_of(*variable.dtype, 1)}};
  const int64_t records = array.grid.tile[0] = std::min(pieces.count, 256 * KiB / pieces.bytes);
  array.is_chunked = false;
  array.name = [=](int64_t tile) { return fmt::format("the records from {}", tile * records); };
  array.make = [=](int64_t tile, Bytes to) {
    pieces.read(File::open(path, O_RDONLY), tile * records, to);
  };
  return array;
}

class ClassicFile {
 public:
  explicit ClassicFile(const File& file)
      : file_{file}, header_{read_classic_header(bytes_from_start(file), file.size())} {}

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const Variable& variable : header_.variables) all.push_back('/' + variable.name);
    return all;
  }

  FoundArray locate(const std::string& dataset) const {
    const Variable& variable = chosen(dataset);
    if (!variable.dtype) throw InputError{fmt::format("{} is text, not numbers", variable.name)};
    const Pieces pieces = pieces_of(variable);
    std::vector<Dimension> dimensions;
    for (const std::string& name : variable.dimensions) dimensions.push_back(dimension(name));
    FoundArray found{{*variable.dtype, is_swapped(variable), variable.shape,
                      metadata_of(entries_of(variable.attributes), std::move(dimensions),
                                  variable.shape.size())}};
    found.cf_attributes = cf_attributes_of(variable.attributes);
    const std::string& path = file_.name();
    if (pieces.count <= 1 || pieces.stride == pieces.bytes) {
      found.parts = {{path, pieces.offset, pieces.count * pieces.bytes}};
    } else if (pieces.bytes < 256 * KiB) {
      found.stored = std::make_shared<StoredArray>(gathered(path, variable, pieces));
    } else {
      for (int64_t k = 0; k < pieces.count; ++k)
        found.parts.push_back({path, pieces.offset + k * pieces.stride, pieces.bytes});
    }
    found.files.emplace_back(path, version_);
    if (pieces.count > 0) found.files[0].allow_appending(file_, {pieces.offset, pieces.end()});
    return found;
  }

 private:
  static bool is_swapped(const Variable& variable) { return bytes_of(*variable.dtype, 1) > 1; }

  const Variable* find(std::string_view name) const {
    const auto found = std::ranges::find(header_.variables, name, &Variable::name);
    return found == header_.variables.end() ? nullptr : &*found;
  }

  const Variable& chosen(const std::string& dataset) const {
    if (dataset.empty() && header_.variables.size() == 1) return header_.variables[0];
    const Variable* found = find(dataset.substr(dataset.starts_with('/') ? 1 : 0));
    if (found == nullptr) refuse_dataset(dataset, names());
    return *found;
  }

  Pieces pieces_of(const Variable& variable) const {
    const int64_t bytes = variable.piece_bytes();
    const Pieces pieces = variable.has_records ? Pieces{variable.offset, variable.shape[0], bytes,
                                                        header_.record_bytes}
                                               : Pieces{variable.offset, 1, bytes, bytes};
    if (pieces.end() <= file_.size()) return pieces;
    throw InputError{
        fmt::format("it is truncated: {} ends past the end of the file", variable.name)};
  }

  // Its coordinate is the variable of its name.
  Dimension dimension(const std::string& name) const {
    const Variable* labels = find(name);
    if (labels == nullptr || !labels->dtype || labels->dimensions != std::vector{name} ||
        !can_label(*labels->dtype, labels->shape, labels->shape[0]))
      return {name};
    const Pieces pieces = pieces_of(*labels);
    std::vector<u8> bytes(pieces.count * pieces.bytes);
    pieces.read(file_, 0, bytes);
    return labelled_dimension(
        name, {*labels->dtype, is_swapped(*labels), cf_attributes_of(labels->attributes)},
        std::move(bytes), entries_of(labels->attributes));
  }

  const File& file_;
  FileVersion version_ = FileVersion::of(file_);
  ClassicHeader header_;
};

}  // namespace

FoundArray locate(const std::string& path, const std::string& dataset, Allowance) {
  const File file = File::open(path, O_RDONLY);
  if (is_classic(bytes_from(file, 0)(4))) return ClassicFile{file}.locate(dataset);
  return hdf5::locate_variable(path, dataset);
}

std::vector<std::string> datasets(const std::string& path) {
  const File file = File::open(path, O_RDONLY);
  return is_classic(bytes_from(file, 0)(4)) ? ClassicFile{file}.names() : hdf5::datasets(path);
}

}  // namespace flowrun::netcdf
