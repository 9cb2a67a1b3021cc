#pragma once

#include <set>
#include <string>

namespace flowrun::hdf5 {

// What a new file will hold.
struct Content {
  std::set<std::string> datasets;  // by their full names
  std::set<std::string> root_attributes{};
  bool has_dimensions = false;  // of its own, so the old file's bare ones are no loss
};

// Throws InputError if the file at the path holds anything else, or can't be examined.
void refuse_to_lose_content(const std::string& path, const Content& written);

}  // namespace flowrun::hdf5
