#include "runtime/io/formats/hdf5/signature.hpp"

#include "runtime/io/formats/netcdf/classic_header.hpp"

namespace flowrun::hdf5 {

std::optional<Superblock> find_superblock(const File& file) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
  constexpr size_t kVersion = 8;
  constexpr size_t kFlags = 11;
  constexpr u8 kSwmrWriter = 4;
  std::array<u8, kFlags + 1> start;
  const int64_t last = file.size() - std::ssize(start);
  for (int64_t offset = 0; offset <= last; offset = std::max<int64_t>(2 * offset, 512)) {
    file.read_at(offset, start);
    if (std::memcmp(start.data(), kSignature.data(), kSignature.size()) == 0)
      return Superblock{offset, start[kVersion] >= 3 && (start[kFlags] & kSwmrWriter) != 0};
  }
  return std::nullopt;
}

void refuse_older_formats(const File& file) {
  const std::string start = bytes_from_start(file)(std::min<int64_t>(file.size(), 16));
  const auto refuse = [](const char* kind, const char* advice) {
    throw InputError{fmt::format("it is {}, which flowrun doesn't read; {}", kind, advice)};
  };
  if (netcdf::is_classic(start))
    throw InputError{"it is classic NetCDF, not HDF5; read it with format: netcdf"};
  if (start.starts_with("\x0e\x03\x13\x01")) refuse("HDF4", "convert it to HDF5, as with `h4toh5`");
  if (start.starts_with("MATLAB 5")) refuse("an older MATLAB file", "save it with -v7.3");
}

Superblock require_superblock(const File& file) {
  if (const std::optional<Superblock> found = find_superblock(file)) return *found;
  refuse_older_formats(file);
  throw InputError{"it lacks HDF5's signature"};
}

}  // namespace flowrun::hdf5
