#pragma once

#include <memory>

#include "runtime/base/dtype.hpp"
#include "runtime/base/shape.hpp"
#include "runtime/io/io_mode.hpp"
#include "runtime/io/output_file.hpp"

namespace flowrun {

// What a file says about the array that follows its header.
struct Header {
  DType dtype;
  bool swapped;  // its byte order isn't the machine's
  Shape shape;
};

// Gives a file's next bytes, or throws if it ends first.
using NextBytes = std::function<std::string(size_t count)>;
NextBytes bytes_from_start(const File& file);
NextBytes bytes_from_start(std::string_view bytes);

// The array that a sink will be given.
struct ArrayInfo {
  DType dtype;
  Shape frame;
  bool has_stream_axis;
  std::optional<int64_t> frames;    // if known before the run
  std::vector<std::string> fields;  // names for the entries of a record

  int64_t frame_bytes() const { return bytes_of(dtype, elements(frame)); }
};

struct Format {
  std::string name;
  std::vector<std::string> extensions;
  Header (*read_header)(const NextBytes&);  // none for raw data and for formats only written
  // The dtype in which the sink wants data of this one. Throws if it can't hold it.
  DType (*written_as)(DType);
  std::shared_ptr<Sink> (*make_sink)(OutputFile, const ArrayInfo&, IoMode);
};

std::vector<std::string> format_names();
const Format& format_named(std::string_view name);
const Format& format_of_path(const std::string& path);

// The kind of container that starts with these bytes, or "".
std::string_view container_starting_with(std::string_view bytes);

// One for each file in this folder.
Format raw_format();
Format npy_format();
Format json_format();
Format csv_format();
Format png_format();

}  // namespace flowrun
