// Where a chunk lies in its file. The library's own call for that walks the whole index each time,
// so a chunk is instead read through a driver that notes the address and reads nothing. Call these
// under a Lock.
#pragma once

#include "runtime/io/formats/hdf5/library.hpp"

namespace flowrun::hdf5 {

// The access properties that a file must be opened with. `path` is any file that can be read.
hid_t addressing_access(const std::string& path);

struct ChunkAddress {
  int64_t offset;
  u32 bytes;
  u32 skipped;  // a bit for each filter that wasn't applied
};

// None for a chunk that was never written. Throws InputError if the index is damaged.
std::optional<ChunkAddress> address_of_chunk(const Id& dataset, const Shape& origin);

}  // namespace flowrun::hdf5
