#include "runtime/io/formats/format.hpp"

#include <fcntl.h>

#include <utility>

#include "runtime/base/text.hpp"
#include "runtime/io/formats/hdf5/signature.hpp"
#include "runtime/io/formats/netcdf/classic_header.hpp"
#include "runtime/io/formats/signatures.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

const std::vector<Format>& formats() {
  static const std::vector<Format> kFormats{
      raw_format(),    npy_format(),        npz_format(),         wav_format(),   flac_format(),
      sigmf_format(),  filterbank_format(), dada_format(),        guppi_format(), hdf5_format(),
      netcdf_format(), zarr_format(),       tiff_format(),        fits_format(),  mrc_format(),
      mrcs_format(),   segy_format(),       safetensors_format(), json_format(),  csv_format(),
      png_format()};
  return kFormats;
}

std::string extension_of(const std::string& path) {
  return lower_case(std::filesystem::path{without_compression(path)}.extension().native());
}

// For a file that no signature gave away, as none does VDIF.
void refuse_by_extension(const std::string& path) {
  static const std::map<std::string, std::string_view> kNames{
      {".vdif", "VDIF"},  {".parquet", "Parquet"}, {".tdms", "TDMS"}, {".grib", "GRIB"},
      {".grib2", "GRIB"}, {".grb", "GRIB"},        {".grb2", "GRIB"}, {".su", "Seismic Unix"},
      {".m4", "Mark 4"},  {".m5b", "Mark 5B"}};
  if (const auto found = kNames.find(extension_of(path)); found != kNames.end())
    throw InputError{fmt::format("flowrun doesn't read {}; {}", found->second, kReadInPython)};
}

}  // namespace

const Format* format_by_extension(const std::string& path) {
  const std::string extension = extension_of(path);
  for (const Format& format : formats()) {
    if (std::ranges::count(format.extensions, extension) > 0) return &format;
  }
  return nullptr;
}

NextBytes bytes_from_start(Feed& feed) {
  return [&feed](size_t count) {
    std::string bytes(count, '\0');
    for (Bytes rest{reinterpret_cast<u8*>(bytes.data()), count}; !rest.empty();) {
      const size_t more = feed.read(rest, {});
      if (more == 0) throw EndOfInput{};
      rest = rest.subspan(more);
    }
    return bytes;
  };
}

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
    if (end > size) throw EndOfInput{};
    if (end > kFirstRead) return read(begin, count);
    if (start.empty()) start = read(0, std::min(size, kFirstRead));
    return start.substr(begin, count);
  };
}

NextBytes bytes_from_start(std::string_view bytes) {
  return [bytes](size_t count) mutable {
    if (count > bytes.size()) throw EndOfInput{};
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

std::string bytes_at(const File& file, int64_t offset, int64_t count) {
  if (offset < 0 || count < 0 || count > file.size() - offset) throw EndOfInput{};
  std::string bytes(count, '\0');
  file.read_at(offset, {reinterpret_cast<u8*>(bytes.data()), bytes.size()});
  return bytes;
}

void skip_bytes(const NextBytes& next, int64_t count) {
  for (; count > 0; count -= MiB) next(std::min(count, MiB));
}

void refuse_stream(std::string_view what) {
  throw InputError{
      fmt::format("{} is read by seeking, so it must be a plain file, not piped, compressed or "
                  "listed with such a file",
                  what)};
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
  if (const Format* format = format_by_extension(path)) return *format;
  throw InputError{fmt::format("the extension of '{}' names no format; {}", path, advice)};
}

const Format& format_of_file(const std::string& path, std::string_view advice) {
  if (is_zarr_folder(path) || lower_case(path).ends_with(".zarr.zip")) return format_named("zarr");
  const Format* named = format_by_extension(path);
  if (named != nullptr && named->name != "raw") return *named;
  if (path != "-" && FileVersion::of(path).exists()) {
    const File file = File::open(path, O_RDONLY);
    if (hdf5::find_superblock(file)) return format_named("hdf5");
    const std::string start = bytes_from(file, 0)(kSignatureBytes);
    if (netcdf::is_classic(start)) return format_named("netcdf");
    if (named != nullptr && container_starting_with(start) == "GUPPI") return format_named("guppi");
    if (compression_of(path) == Compression::none) refuse_as_raw(start);
  }
  refuse_by_extension(path);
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
