// A FITS file is a series of HDUs, each a header and its data.
#pragma once

#include "runtime/io/formats/fits/cards.hpp"
#include "runtime/io/formats/format.hpp"

namespace flowrun::fits {

struct Hdu {
  int64_t number;
  Cards cards;
  int64_t offset;  // of its data
  int64_t bytes;

  int64_t end() const { return offset + round_up(bytes, kBlockBytes); }
  bool is_tiled() const { return cards.text("ZIMAGE") == "T"; }
  bool is_image() const;  // tiled or not, and with an axis
  // Of an image.
  Shape shape() const;
  DType dtype() const;
  // Whether a `dataset` names it: "2", "SCI" or "SCI,2".
  bool is_called(const std::string& dataset) const;
};

// Each is found by seeking. Throws InputError if one is damaged or truncated.
std::vector<Hdu> hdus_in(const File& file);
// Those of a stream, up to one that is `wanted`, whose data is then next.
std::vector<Hdu> hdus_in(const NextBytes& next, const std::function<bool(const Hdu&)>& wanted);

// Whether these bytes after an HDU are another, or nothing but filling.
bool may_follow_data(std::string_view bytes);

// Whether a card describes how data is stored, and so is never metadata.
bool is_structural(const std::string& name);

// A field of each row of a binary table.
struct Column {
  int64_t offset;
  int64_t count;
  char type;
  char type_in_heap;  // if the field only says where its array lies

  int64_t bytes() const;
  // The first number of a field of E, D, I, J or K.
  double number_in(std::string_view row) const;
};
// By their names, in capitals.
std::map<std::string, Column> columns_of(const Hdu& table);

// The arrays that tables hold: tiles.cpp and psrfits.cpp.
StoredArray tiled_image(const std::string& path, const Hdu& table);
FoundArray search_data(const File& file, const Cards& primary, const Hdu& table);

// write.cpp
DType written_as(DType dtype);
bool keeps(const std::string& name);
std::shared_ptr<Sink> make_sink(OutputFile file, const ArrayInfo& array, IoMode mode);
std::shared_ptr<Container> make_container(const std::string& path);

}  // namespace flowrun::fits
