#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace flowrun::zarr {

// Throws InputError if it would become a part of a store, whose own metadata may describe its
// parts.
void require_outside_stores(const std::filesystem::path& folder, const std::string& name);

// Throws InputError unless the folder is empty, or is a Zarr store that holds nothing but some of
// these arrays and the groups above them. The root's path is "".
void require_only(const std::filesystem::path& folder, const std::string& name,
                  const std::set<std::string>& arrays);

}  // namespace flowrun::zarr
