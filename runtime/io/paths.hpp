#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace flowrun {

// Whether it is a folder with Zarr's metadata or extension.
bool is_zarr_folder(const std::string& path);

// The files and Zarr folders that a pattern matches, with 2 before 10 and 09 before 0a. A path that
// exists, or holds no wildcard, is itself. A pattern that matches nothing is an error.
std::vector<std::string> expand_glob(const std::string& pattern);

// Whether `expand_glob` would find a file at `path`, were there one.
bool glob_matches(const std::string& pattern, const std::string& path);

// Whether it is "-", a pipe or a device, and so neither a regular file nor a place for one.
bool is_stream(const std::string& path);

// The device and inode of a regular file, whichever of its names or links this is.
using FileIdentity = std::pair<std::uint64_t, std::uint64_t>;
std::optional<FileIdentity> identity_of_file(const std::string& path);

// Calls `work` on all cores for each of a list's files, and throws the error of the earliest.
void each_in_parallel(size_t count, const std::function<void(size_t)>& work);

std::string temporary_folder();

// The whole of a small file that belongs to a job.
std::string read_small_file(const std::string& path);

}  // namespace flowrun
