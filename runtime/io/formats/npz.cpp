// NumPy's .npz: a zip file of .npy files.
#include <fcntl.h>

#include <numeric>

#include "runtime/base/text.hpp"
#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/datasets.hpp"
#include "runtime/io/formats/zip.hpp"
#include "runtime/io/fortran_order.hpp"

namespace flowrun {
namespace {

std::map<std::string, ZipMember> arrays_in(const File& file) {
  std::map<std::string, ZipMember> arrays;
  for (const auto& [name, member] : zip_members(file)) {
    if (name.ends_with(".npy") && !name.starts_with("__MACOSX/"))
      arrays[name.substr(0, name.size() - 4)] = member;
  }
  return arrays;
}

std::vector<std::string> datasets(const std::string& path) {
  std::vector<std::string> names;
  for (const auto& [name, member] : arrays_in(File::open(path, O_RDONLY))) names.push_back(name);
  return names;
}

ZipMember chosen(const std::string& path, const std::string& dataset) {
  const std::map<std::string, ZipMember> arrays = arrays_in(File::open(path, O_RDONLY));
  if (dataset.empty() && arrays.size() == 1) return arrays.begin()->second;
  if (!arrays.contains(dataset)) refuse_dataset(dataset, datasets(path));
  return arrays.at(dataset);
}

struct Array {
  Array(const std::string& path, const std::string& dataset) : member{chosen(path, dataset)} {
    constexpr u64 kBestRatio = 1032;  // of deflate
    const std::shared_ptr<Feed> feed = member.open(path);
    const NextBytes next = bytes_from_start(*feed);
    header = npy_format().read_header([&](size_t count) {
      offset += static_cast<int64_t>(count);
      return next(count);
    });
    if (std::cmp_not_equal(offset + bytes(), member.bytes) ||
        (is_stored() ? member.bytes != member.stored_bytes
                     : member.bytes / kBestRatio > member.stored_bytes))
      throw InputError{"it is damaged: an array's header doesn't match its size in the zip file"};
  }

  bool is_stored() const { return member.method == ZipMember::kStored; }
  int64_t bytes() const { return bytes_of(header.dtype, elements(header.shape)); }

  ZipMember member;
  Header header{};
  int64_t offset = 0;  // of its samples, within the member
};

// Deflated data can't be entered midway, so it is one tile.
StoredArray inflated_whole(const std::string& path, const Array& array) {
  const Shape shape = array.header.shape.empty() ? Shape{1} : array.header.shape;
  const Tiling grid{shape, shape, bytes_of(array.header.dtype, 1)};
  std::vector<TileCodec> reordering;
  if (array.header.fortran_order) {
    Shape order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    reordering = {{.kind = TileCodec::Kind::transpose,
                   .item_bytes = grid.item_bytes,
                   .shape = shape,
                   .order = order}};
  }
  return made_from(path, grid, [=](const File& file, const Shape&, Bytes to) {
    const TileLocation at = array.member.place_in(file).whole;
    const std::string deflated = bytes_at(file, at.offset, at.bytes);
    std::vector<u8> npy(array.member.bytes);
    decode(std::vector<TileCodec>{{TileCodec::Kind::zip_member}}, as_bytes(deflated), npy);
    decode(reordering, ConstBytes{npy}.subspan(array.offset), to);
  });
}

FoundArray locate(const std::string& path, const std::string& dataset, Allowance allowance) {
  const Array array{path, dataset};
  FoundArray found{array.header};
  if (!array.is_stored() && array.bytes() > 0) {
    found.header.fortran_order = false;
    found.stored = std::make_shared<StoredArray>(inflated_whole(path, array));
    return found;
  }
  found.parts = {
      {path, array.member.place_in(File::open(path, O_RDONLY)).data + array.offset, array.bytes()}};
  if (array.header.fortran_order) {
    found.stored = std::make_shared<StoredArray>(in_fortran_order(
        found.parts[0], array.header.shape, bytes_of(array.header.dtype, 1), allowance));
  }
  return found;
}

OpenFeed member(const std::string& path, const std::string& dataset) {
  return [path, own = chosen(path, dataset)] { return own.open(path); };
}

bool is_better_streamed(const std::string& path, const std::string& dataset) {
  const Array array{path, dataset};
  return !array.is_stored() && !array.header.fortran_order && array.bytes() > 4 * MiB;
}

}  // namespace

Format npz_format() {
  return {.name = "npz",
          .extensions = {".npz"},
          .read_header = nullptr,
          .written_as = nullptr,
          .make_sink = nullptr,
          .locate = locate,
          .datasets = datasets,
          .member = member,
          .is_better_streamed = is_better_streamed};
}

}  // namespace flowrun
