#pragma once

#include "runtime/io/formats/zarr/layout.hpp"
#include "runtime/io/formats/zarr/store.hpp"

namespace flowrun::zarr {

// Where the chunks of the array in a folder are. It must not be empty.
StoredArray chunks_of(const std::shared_ptr<const Store>& store, const std::string& folder,
                      const Layout& layout);

}  // namespace flowrun::zarr
