// Files that all the ranks have open. Every rank makes these calls, in the same order. The first
// has `file` open, and the others open it. Each returns false, and leaves theirs closed, unless all
// of them reach the same file and will see each other's writes.
#pragma once

#include "runtime/cluster/ranks.hpp"
#include "runtime/io/file.hpp"

namespace flowrun {

// On one host, where the file needs no name.
bool share_unnamed(Ranks& ranks, File& file, const std::string& name);
bool share_at(Ranks& ranks, File& file, const std::string& path, const std::string& name);

// It has a name only until all have opened it, if at all. Closed if the folder isn't shared.
File shared_scratch(Ranks& ranks, const std::string& folder);

}  // namespace flowrun
