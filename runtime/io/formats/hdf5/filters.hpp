// HDF5's common filters, undone here because the library decodes on one thread at a time.
#pragma once

#include <vector>

#include "runtime/io/endpoints.hpp"

namespace flowrun::hdf5 {

struct Filter {
  int id;
  size_t item_bytes;
};

bool can_undo(int filter);

// Lets the library undo LZF too, for the datasets that it must read itself, such as a virtual
// one's sources. Call it under a Lock.
void register_lzf();

// Fills `to` from a stored chunk. Bit k of `skipped` says that filter k wasn't applied to it.
// Throws InputError if it is damaged.
void undo_filters(std::span<const Filter> filters, unsigned skipped, std::vector<u8> chunk,
                  Bytes to);

}  // namespace flowrun::hdf5
