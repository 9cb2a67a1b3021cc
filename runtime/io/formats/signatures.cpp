#include "runtime/io/formats/signatures.hpp"

#include "runtime/base/text.hpp"
#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/format.hpp"

namespace flowrun {
namespace {

using namespace std::string_view_literals;

enum class Holds : std::uint8_t {
  known_array,  // in a format that flowrun reads
  plain_array,  // likewise, and its samples may lie plainly after a header
  other_array,  // the same, in any other format
  packed_data,  // compressed, encoded or in pieces
};

// Each is long or odd enough that samples start so less than once in a hundred million files.
struct Signature {
  std::string_view name;
  Holds holds;
  std::string_view bytes;
  size_t offset = 0;
  std::string_view remedy{};  // a format's name, or else what unpacks it
  bool (*confirms)(std::string_view start) = nullptr;
};

bool has_gzip_flags(std::string_view start) { return start.size() > 3 && u8(start[3]) < 32; }

bool has_small_length(std::string_view start, size_t at) {
  return start.size() >= at + 8 && from_bytes<u64>(start.substr(at)) < 100 * MiB;
}

// GUPPI's cards come in any order, and never with FITS's first.
bool starts_with_cards(std::string_view start) {
  constexpr size_t kCards = 8;
  for (size_t k = 0; k < kCards; ++k) {
    if (start.size() < 80 * (k + 1) || start.substr(80 * k + 8, 2) != "= ") return false;
  }
  return std::ranges::all_of(start.substr(0, 80 * kCards),
                             [](char c) { return c >= ' ' && c <= '~'; });
}

using enum Holds;
constexpr Signature kSignatures[]{
    {".npy", known_array, "\x93NUMPY", 0, "npy"},
    {"WAV", known_array, "WAVE", 8, "wav"},
    {"HDF5", known_array, "\x89HDF\r\n", 0, "hdf5"},
    {"HDF5", known_array, "\x89HDF\r\n", 512, "hdf5"},
    {"HDF5", known_array, "\x89HDF\r\n", 1024, "hdf5"},
    {"HDF5", known_array, "MATLAB 7.3 MAT", 0, "hdf5"},
    {"SIGPROC", known_array, "\x0c\0\0\0HEADER_START"sv, 0, "fil"},
    {"FLAC", known_array, "fLaC", 0, "flac"},

    {"gzip", packed_data, "\x1f\x8b\x08", 0, "end its name with .gz", has_gzip_flags},
    {"zstd", packed_data, "\x28\xb5\x2f\xfd", 0, "end its name with .zst"},
    {"zstd", packed_data, "\x2a\x4d\x18", 1, "end its name with .zst",
     [](std::string_view start) { return (start[0] & 0xf0) == 0x50; }},
    {"xz", packed_data, "\xfd\x37zXZ\0"sv, 0, "pipe it in through xz -dc"},
    {"LZMA", packed_data, "\x5d\0\0"sv, 0, "pipe it in through xz -dc",
     [](std::string_view start) {
       return start.size() > 13 && start.substr(5, 9) == "\xff\xff\xff\xff\xff\xff\xff\xff\0"sv;
     }},
    {"bzip2", packed_data, "1AY&SY", 4, "pipe it in through bzip2 -dc"},
    {"bzip2", packed_data, "\x17\x72\x45\x38\x50\x90", 4, "pipe it in through bzip2 -dc"},
    {"LZ4", packed_data, "\x04\x22\x4d\x18", 0, "pipe it in through lz4 -dc"},
    {"LZ4", packed_data, "\x02\x21\x4c\x18", 0, "pipe it in through lz4 -dc"},
    {"lzip", packed_data, "LZIP", 0, "pipe it in through lzip -dc"},
    {"lzop", packed_data, "\x89LZO\0"sv, 0, "pipe it in through lzop -dc"},
    {"Snappy", packed_data, "sNaPpY", 4},
    {"Blosc2", packed_data, "b2frame", 2},
    {"zip (.npz)", packed_data, "PK\3\4", 0,
     "read it with format: npz and no dtype, or unpack it first"},
    {"7-Zip", packed_data, "7z\xbc\xaf\x27\x1c", 0, "unpack it first"},
    {"RAR", packed_data, "Rar!\x1a\x07", 0, "unpack it first"},
    {"Parquet", packed_data, "PAR1"},
    {"Avro", packed_data, "Obj\1"},
    {"SQLite", packed_data, "SQLite format 3"},
    {"ROOT", packed_data, "root\0"sv},
    {"CRAM", packed_data, "CRAM"},
    {"GRIB", packed_data, "GRIB"},
    {"TDMS", other_array, "TDSm"},
    {"PNG", packed_data, "\x89PNG\r\n"},
    {"JPEG", packed_data, "JFIF\0"sv, 6},
    {"JPEG", packed_data, "Exif\0"sv, 6},
    {"GIF", packed_data, "GIF8"},
    {"Ogg", packed_data, "OggS"},
    {"WavPack", packed_data, "wvpk"},
    {"MP3", packed_data, "ID3\3\0"sv},
    {"MP3", packed_data, "ID3\4\0"sv},
    {"MP3", packed_data, "\0Xing"sv, 12},
    {"MP3", packed_data, "\0Xing"sv, 20},
    {"MP3", packed_data, "\0Xing"sv, 35},
    {"MP4", packed_data, "ftyp", 4},
    {"Matroska", packed_data, "\x1a\x45\xdf\xa3"},
    {"RIFF", packed_data, "RIFF"},
    {"Git LFS pointer", packed_data, "version https://git-lfs", 0, "fetch it with git lfs pull"},

    {"tar", other_array, "ustar", 257, "unpack it first"},
    {"safetensors", plain_array, "{\"", 8, "safetensors",
     [](std::string_view start) { return has_small_length(start, 0); }},
    {"safetensors", plain_array, "{\n", 8, "safetensors",
     [](std::string_view start) { return has_small_length(start, 0); }},
    {"pickle",
     other_array,
     "\x80\x04\x95",
     0,
     {},
     [](std::string_view start) { return has_small_length(start, 3); }},
    {"pickle",
     other_array,
     "\x80\x05\x95",
     0,
     {},
     [](std::string_view start) { return has_small_length(start, 3); }},
    {"GGUF", other_array, "GGUF"},
    {"Arrow", other_array, "ARROW1"},
    {"Feather", other_array, "FEA1"},
    {"FITS", plain_array, "SIMPLE  =", 0, "fits"},
    {"ASDF", other_array, "#ASDF"},
    {"classic NetCDF", plain_array, "CDF\1", 0, "netcdf"},
    {"classic NetCDF", plain_array, "CDF\2", 0, "netcdf"},
    {"classic NetCDF", plain_array, "CDF\5", 0, "netcdf"},
    {"HDF4", other_array, "\x0e\x03\x13\x01"},
    {"MATLAB", other_array, "MATLAB 5.0 MAT"},
    {"TIFF", plain_array, "II*\0"sv, 0, "tiff"},
    {"TIFF", plain_array, "MM\0*"sv, 0, "tiff"},
    {"TIFF", plain_array, "II+\0\x08\0"sv, 0, "tiff"},
    {"TIFF", plain_array, "MM\0+\0\x08"sv, 0, "tiff"},
    {"MRC", plain_array, "MAP ", 208, "mrc"},
    {"DICOM", other_array, "DICM", 128},
    {"NIfTI", other_array, "n+1\0"sv, 344},
    {"NIfTI", other_array, "n+2\0"sv, 4},
    {"NRRD", other_array, "NRRD000"},
    {"AIFF", other_array, "AIFF", 8},
    {"AIFF", other_array, "AIFC", 8},
    {"NIST SPHERE", other_array, "NIST_1A"},
    {"CAF", other_array, "caff\0\1"sv},
    {"Sun audio", other_array, ".snd"},
    {"Wave64", other_array, "riff\x2e\x91"},
    {"DADA", plain_array, "HDR_VERSION", 0, "dada"},
    {"DADA", plain_array, "HEADER ", 0, "dada",
     [](std::string_view start) { return start.find("DADA") != start.npos; }},
    {"GUPPI", plain_array, "BACKEND = '", 0, "guppi"},
    {"GUPPI", plain_array, "= ", 8, "guppi", starts_with_cards}};

const Signature* signature_of(std::string_view start) {
  const Signature* found = std::ranges::find_if(kSignatures, [&](const Signature& one) {
    return start.size() > one.offset && start.substr(one.offset).starts_with(one.bytes) &&
           (one.confirms == nullptr || one.confirms(start));
  });
  return found == std::end(kSignatures) ? nullptr : found;
}

}  // namespace

std::string_view container_starting_with(std::string_view bytes) {
  const Signature* found = signature_of(bytes);
  return found == nullptr ? "" : found->name;
}

void refuse_as_raw(std::string_view first_bytes, bool skips_header) {
  const Signature* found = signature_of(first_bytes);
  if (found == nullptr) return;
  if (skips_header && (found->holds == plain_array || found->holds == other_array)) return;
  const std::string remedy =
      found->holds == known_array || found->holds == plain_array
          ? fmt::format("read it with format: {} and no dtype", found->remedy)
      : found->remedy.empty() ? fmt::format("convert it to .npy or HDF5, or {}", kReadInPython)
                              : std::string{found->remedy};
  throw InputError{fmt::format(
      "it holds {} data, not raw samples; {}. Only format: raw takes its bytes as they are",
      found->name, remedy)};
}

}  // namespace flowrun
