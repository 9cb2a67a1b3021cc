// What libtiff says of a file's pages. It decodes only what flowrun has no codec for.
#pragma once

#include <tiffio.h>

#include "runtime/io/formats/format.hpp"
#include "runtime/io/formats/tiff/directory.hpp"

namespace flowrun::tiff {

struct AxisName {
  char letter;
  const char* name;
};
inline constexpr AxisName kAxisNames[]{{'T', "time"}, {'C', "channel"}, {'Z', "z"},
                                       {'Y', "y"},    {'X', "x"},       {'S', "sample"}};

// Pages that agree in this can be frames of one array.
struct Image {
  int64_t height;
  int64_t width;
  int64_t samples;  // of a pixel
  int bits;
  int sample_format;
  bool is_planar;  // each sample has an image of its own

  bool operator==(const Image&) const = default;
  // As tifffile has them.
  Shape shape() const;
  std::string axes() const { return samples == 1 ? "YX" : is_planar ? "SYX" : "YXS"; }
};

// A strip is a tile as wide as its image, except that the last one is short.
struct Storage {
  int compression;
  int predictor;
  bool is_tiled;
  int64_t tile_height;
  int64_t tile_width;
  bool needs_library;

  bool operator==(const Storage&) const = default;
};

struct Page {
  Image image;
  Storage storage;
  int64_t directory;         // where it lies in the file
  std::vector<Range> tiles;  // likewise, in C order; an absent one is empty, and at 0
  std::string description;   // only the first page's, and those that give a shape
  bool is_auxiliary;         // by its own word: a thumbnail, a pyramid's level or a mask
  bool has_subpages;
  std::string problem;  // why it can't be read, if so
};

class Reader {
 public:
  // These all throw InputError.
  explicit Reader(const std::string& path);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  bool is_swapped() const;
  std::vector<Page> pages();

  int64_t directory() const;
  // In the machine's byte order. Returns how much of `to` it filled.
  size_t decode(const Page& page, int64_t tile, Bytes to);

 private:
  static int note_error(TIFF*, void* reader, const char* module, const char* format,
                        va_list values);
  static int note_warning(TIFF*, void* reader, const char* module, const char* format,
                          va_list values);
  [[noreturn]] void fail() const;

  template <class T>
  int64_t field(int tag) const;
  void move_to(int64_t page);
  void claim_bytes(int64_t count);
  Page current_page(Directory& tags);
  std::string problem_of(const Page& page, const Directory& tags) const;

  File file_;
  std::string error_;  // the first since it was cleared
  std::string doubt_;  // likewise, of the warnings that mean that data is missing
  int64_t bytes_left_;
  std::shared_ptr<TIFF> tiff_;
};

// tiff/write.cpp
DType written_as(DType dtype);
std::shared_ptr<Sink> make_sink(OutputFile file, const ArrayInfo& array, IoMode mode);

}  // namespace flowrun::tiff
