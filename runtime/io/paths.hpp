#pragma once

#include <string>
#include <vector>

namespace flowrun {

// The files that a pattern matches, with 2 before 10. A path that exists, or holds no wildcard,
// is itself. A pattern that matches nothing is an error.
std::vector<std::string> expand_glob(const std::string& pattern);

// Whether `expand_glob` would find a file at `path`, were there one.
bool glob_matches(const std::string& pattern, const std::string& path);

// The whole of a small file that belongs to a job.
std::string read_small_file(const std::string& path);

}  // namespace flowrun
