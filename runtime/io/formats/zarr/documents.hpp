// The zarr.json files of a result.
#pragma once

#include "runtime/io/formats/container.hpp"

namespace flowrun::zarr {

// The text of each, by its key. Without `as_group`, the one array is the root.
std::map<std::string, std::string> documents_for(const std::deque<OutputArray>& arrays,
                                                 bool as_group);

// The key of a chunk, or of a shard, within its array's folder.
std::string chunk_key(const Shape& position, size_t rank);

}  // namespace flowrun::zarr
