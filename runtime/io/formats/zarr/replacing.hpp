#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace flowrun::zarr {

// Throws InputError unless the folder is empty, or is a Zarr store that holds nothing but some of
// these arrays and the groups above them. The root's path is "".
void require_only(const std::filesystem::path& folder, const std::string& name,
                  const std::set<std::string>& arrays);

}  // namespace flowrun::zarr
