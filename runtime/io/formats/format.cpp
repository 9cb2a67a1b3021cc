#include "runtime/io/formats/format.hpp"

#include <fcntl.h>

#include <utility>

#include "runtime/io/formats/hdf5/signature.hpp"
#include "runtime/io/formats/netcdf/classic_header.hpp"
#include "runtime/io/formats/signatures.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

const std::vector<Format>& formats() {
  static const std::vector<Format> kFormats{raw_format(),    npy_format(),        wav_format(),
                                            sigmf_format(),  filterbank_format(), hdf5_format(),
                                            netcdf_format(), zarr_format(),       json_format(),
                                            csv_format(),    png_format()};
  return kFormats;
}

std::string extension_of(const std::string& path) {
  return lower_case(std::filesystem::path{without_compression(path)}.extension().native());
}

const Format* format_with(const std::string& extension) {
  for (const Format& format : formats()) {
    if (std::ranges::count(format.extensions, extension) > 0) return &format;
  }
  return nullptr;
}

}  // namespace

// A header is asked for a few bytes at a time, and most fit in the first read.
NextBytes bytes_from_start(const File& file) {
  static constexpr int64_t kFirstRead = 512;
  const auto read = [&file](int64_t offset, size_t count) {
    std::string bytes(count, '\0');
    file.read_at(offset, {reinterpret_cast<u8*>(bytes.data()), count});
    return bytes;
  };
  return [read, size = file.size(), start = std::string{}, end = int64_t{0}](size_t count) mutable {
    const int64_t begin = std::exchange(end, end + static_cast<int64_t>(count));
    if (end > size) throw InputError{"it is truncated: it ends within its header"};
    if (end > kFirstRead) return read(begin, count);
    if (start.empty()) start = read(0, std::min(size, kFirstRead));
    return start.substr(begin, count);
  };
}

NextBytes bytes_from_start(std::string_view bytes) {
  return [bytes](size_t count) mutable {
    if (count > bytes.size()) throw InputError{"it is truncated"};
    std::string first{bytes.substr(0, count)};
    bytes.remove_prefix(count);
    return first;
  };
}

BytesUpTo bytes_from(const File& file, int64_t offset) {
  return [&file, offset, size = file.size()](size_t count) mutable {
    std::string bytes(std::clamp<int64_t>(size - offset, 0, static_cast<int64_t>(count)), '\0');
    file.read_at(offset, {reinterpret_cast<u8*>(bytes.data()), bytes.size()});
    offset += std::ssize(bytes);
    return bytes;
  };
}

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const Format& format : formats()) names.push_back(format.name);
  return names;
}

const Format& format_named(std::string_view name) {
  const auto found = std::ranges::find(formats(), name, &Format::name);
  if (found != formats().end()) return *found;
  throw InputError{fmt::format("there is no format '{}'{}", name, suggest(name, format_names()))};
}

const Format& format_of_path(const std::string& path, std::string_view advice) {
  if (const Format* format = format_with(extension_of(path))) return *format;
  throw InputError{fmt::format("the extension of '{}' names no format; {}", path, advice)};
}

const Format& format_of_file(const std::string& path, std::string_view advice) {
  if (is_zarr_folder(path) || lower_case(path).ends_with(".zarr.zip")) return format_named("zarr");
  const Format* named = format_with(extension_of(path));
  if (named != nullptr && named->name != "raw") return *named;
  if (path != "-" && FileVersion::of(path).exists()) {
    const File file = File::open(path, O_RDONLY);
    if (hdf5::find_superblock(file)) return format_named("hdf5");
    const std::string start = bytes_from(file, 0)(kSignatureBytes);
    if (netcdf::is_classic(start)) return format_named("netcdf");
    if (compression_of(path) == Compression::none) refuse_as_raw(start);
  }
  return format_of_path(path, advice);
}

std::vector<InputFile> files_behind(const std::string& path, const std::string& dataset) {
  try {
    const Format& format = format_of_file(path, "");
    if (!format.is_sequential()) return format.locate(path, dataset, {0, 1}).files;
  } catch (const InputError&) {
    // Whoever reads it will say why.
  }
  return {};
}

}  // namespace flowrun
