#pragma once

#include "runtime/io/formats/hdf5/element.hpp"
#include "runtime/io/formats/hdf5/files.hpp"

namespace flowrun::hdf5 {

// A dataset of the file that holds it.
struct Address {
  std::string path;
  std::string name;
  bool as_swmr;
};

// An open dataset, and how it is stored. Only `make` takes the Lock for itself.
struct Dataset {
  explicit Dataset(const Address& at);
  Dataset(SharedFile holder, std::string name_there);

  // Where the whole array lies as it is, if it does.
  std::optional<FileSource::Part> part() const;
  // Its chunks, or else slabs.
  Tiling tiling() const;
  // What is read where nothing was written.
  std::vector<u8> fill() const;
  // Has the library read a tile.
  void make(const Shape& origin, Bytes to) const;
  // It holds no file open. The library only finds the chunks, unless it must decode them too.
  StoredArray stored(bool as_swmr) const;

  std::string path;
  std::string name;
  SharedFile file;
  Id id = open_object(file->id, name);
  Id type{FLOWRUN_H5(Dget_type)(id)};
  Id creation{FLOWRUN_H5(Dget_create_plist)(id)};
  Element element = element_of(type);
  Id space;
  Shape shape = shape_of(space);
  H5D_layout_t layout = FLOWRUN_H5(Pget_layout)(creation);
  Shape chunk;
  std::vector<TileCodec> filters;
  bool decodes_chunks = false;
};

}  // namespace flowrun::hdf5
