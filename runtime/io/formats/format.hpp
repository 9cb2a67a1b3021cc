#pragma once

#include <memory>

#include "runtime/base/dtype.hpp"
#include "runtime/base/metadata.hpp"
#include "runtime/base/record.hpp"
#include "runtime/base/shape.hpp"
#include "runtime/io/file_source.hpp"
#include "runtime/io/input_file.hpp"
#include "runtime/io/output_file.hpp"
#include "runtime/io/stored_array.hpp"
#include "runtime/io/unpacking.hpp"

namespace flowrun {

// Samples that no dtype describes are stored as an extra last axis of one that does.
enum class Packing : std::uint8_t {
  none,
  int24,   // three uint8, which are the top bytes of an int32
  wide,    // five to seven, likewise of an int64
  pairs,   // two integers, which are the parts of a complex number
  record,  // the bytes of a structure
};

// How integers stand for samples that no dtype describes. An expression converts them.
enum class SampleCode : std::uint8_t {
  plain,
  flipped_sign,  // the top bit is inverted, which is how FITS holds the types that it lacks
  ibm_float,     // in an int32
  float8_e4m3fn,
  float8_e5m2,
  int24,   // with that Packing, but not scaled up
  uint24,  // likewise
};

// Gives a file's next bytes, or fewer if it ends first.
using BytesUpTo = std::function<std::string(size_t count)>;
// Whether all that follows an array belongs there, rather than being more of it.
using TrailerCheck = std::function<bool(const BytesUpTo&)>;

// What a file says about its array.
struct Header {
  enum class Length : std::uint8_t {
    stated,
    stated_unless_piped,  // by a number that programs also put when they can't know it
    to_the_end,           // shape[0] means nothing
  };

  DType dtype;
  bool swapped;  // its byte order isn't the machine's
  Shape shape;
  Metadata meta{};
  Length length = Length::stated;
  TrailerCheck is_trailer{};   // none if nothing may follow a stated length
  int64_t padding = 0;         // the most bytes after the last frame, if the length isn't stated
  bool sign_in_doubt = false;  // its header means signed to some programs, and unsigned to others
  Packing packing = Packing::none;
  bool fortran_order = false;
  bool encoded = false;  // only the format's `locate` can get at the data
  std::vector<RecordField> fields{};
  SampleCode code = SampleCode::plain;
  int64_t frame_header = 0;  // bytes before each frame
  int64_t overlap = 0;       // its last frames, which the recording's next file repeats
};

struct EndOfInput : InputError {
  EndOfInput() : InputError{"it is empty or truncated: it ends within its header"} {}
};

// Gives a file's next bytes, or throws if it ends first. None outlives its argument.
using NextBytes = std::function<std::string(size_t count)>;
NextBytes bytes_from_start(Feed& feed);
NextBytes bytes_from_start(const File& file);
NextBytes bytes_from_start(std::string_view bytes);
BytesUpTo bytes_from(const File& file, int64_t offset);
// Throws InputError, before it allocates, if the file ends first.
std::string bytes_at(const File& file, int64_t offset, int64_t count);
// Passes over a stream's next bytes.
void skip_bytes(const NextBytes& next, int64_t count);

// What a decoder or a compressor may use. It takes more memory only if it can't work with less.
struct Allowance {
  int64_t memory;
  int threads;
};

// An array that is found by seeking. It lies in `parts` of files, or else in tiles.
struct FoundArray {
  Header header;
  std::vector<FileSource::Part> parts{};
  std::vector<InputFile> files{};  // that it is read from, if it knows of any but its own
  CfAttributes cf_attributes{};
  std::shared_ptr<const StoredArray> stored{};
  std::vector<StoredPart> joined{};  // in place of `stored`, if it is made of several
  // What is wrong with its end, which was left out. It is then read only if `tail` says so.
  std::string ragged_end{};
  std::function<FoundArray()> unpacked{};  // if that takes more than `cf_attributes`
};

// The array that a sink will be given.
struct ArrayInfo {
  DType dtype;
  Shape frame;
  bool has_stream_axis;
  std::optional<int64_t> frames;    // if known before the run
  std::vector<RecordField> fields;  // if it is a record
  Metadata meta{};
  Packing packing = Packing::none;
  std::string dataset{};
  SampleCode code = SampleCode::plain;

  int64_t frame_bytes() const { return bytes_of(dtype, elements(frame)); }
  int64_t known_bytes() const { return bytes_of(dtype, frames.value_or(0) * elements(frame)); }
  Shape shape(int64_t length) const { return has_stream_axis ? concat({length}, frame) : frame; }
};

// The two files of a format that keeps its header apart from its data.
struct FilePair {
  std::string data;
  std::string header;
};

class Container;

// Opens some bytes that can only be read in order.
using OpenFeed = std::function<std::shared_ptr<Feed>()>;

// Whatever a format can't do or doesn't need is null.
struct Format {
  std::string name;
  std::vector<std::string> extensions;
  Header (*read_header)(const NextBytes&);  // of an array that follows it
  // The dtype in which the sink wants data of this one. Throws if it can't hold it.
  DType (*written_as)(DType);
  std::shared_ptr<Sink> (*make_sink)(OutputFile, const ArrayInfo&, IoMode);
  bool (*keeps)(const std::string& metadata_name) = nullptr;
  FoundArray (*locate)(const std::string& path, const std::string& dataset, Allowance) = nullptr;
  std::vector<std::string> (*datasets)(const std::string& path) = nullptr;
  FilePair (*file_pair)(const std::string& path) = nullptr;
  std::string (*header_file_text)(const ArrayInfo&) = nullptr;
  // For arrays that are written in chunks, as all are if there is no `make_sink`.
  std::shared_ptr<Container> (*make_container)(const std::string& path) = nullptr;
  bool has_flat_arrays = false;  // that container has no chunks or codecs
  // In place of `locate`, for a pipe or a compressed file. It takes all that precedes the array.
  FoundArray (*find_in_stream)(const NextBytes&, const std::string& dataset) = nullptr;
  // The member of an archive that holds an array, as the bytes of a .npy file.
  OpenFeed (*member)(const std::string& path, const std::string& dataset) = nullptr;
  bool (*is_better_streamed)(const std::string& path, const std::string& dataset) = nullptr;

  bool is_sequential() const { return read_header != nullptr || locate == nullptr; }
  bool can_be_streamed() const { return is_sequential() || find_in_stream != nullptr; }
  bool can_be_written() const { return written_as != nullptr; }
};

std::vector<std::string> format_names();
const Format& format_named(std::string_view name);
// By its extension, after any .gz or .zst; null if that names none.
const Format* format_by_extension(const std::string& path);
// The same, but it throws InputError with the advice.
const Format& format_of_path(const std::string& path, std::string_view advice);
// The same for a file to read, which may also be a Zarr folder, or have the signature of HDF5,
// NetCDF or GUPPI.
const Format& format_of_file(const std::string& path, std::string_view advice);

// The files that reading one would also read, as far as they can be found.
std::vector<InputFile> files_behind(const std::string& path, const std::string& dataset);

// Throws InputError, since this was piped or compressed.
[[noreturn]] void refuse_stream(std::string_view what);

// The advice for what flowrun leaves to other libraries.
inline constexpr std::string_view kReadInPython =
    "read it in Python, where an array or a generator can be the input";

// The kind of container that starts with these bytes, or "".
std::string_view container_starting_with(std::string_view bytes);

// One for each format in this folder.
Format raw_format();
Format npy_format();
Format wav_format();
Format sigmf_format();
Format filterbank_format();
Format hdf5_format();
Format netcdf_format();
Format zarr_format();
Format tiff_format();
Format fits_format();
Format mrc_format();
Format mrcs_format();
Format segy_format();
Format dada_format();
Format guppi_format();
Format safetensors_format();
Format npz_format();
Format flac_format();
Format json_format();
Format csv_format();
Format png_format();

}  // namespace flowrun
