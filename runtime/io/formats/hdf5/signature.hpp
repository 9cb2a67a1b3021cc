#pragma once

#include "runtime/io/file.hpp"

namespace flowrun::hdf5 {

// What can be told of an HDF5 file without the library.
struct Superblock {
  int64_t offset;        // after a user block, such as MATLAB's header
  bool has_swmr_writer;  // or had one that was killed
};
std::optional<Superblock> find_superblock(const File& file);

// Throws InputError if it is one of the older containers that share HDF5's extensions.
void refuse_older_formats(const File& file);

Superblock require_superblock(const File& file);

}  // namespace flowrun::hdf5
