// The files that a dataset lies in. The library reads fill values in place of one that it can't
// find, and doesn't say which it used, so they are sought here by its rules. Call under a Lock.
#pragma once

#include "runtime/io/formats/hdf5/library.hpp"
#include "runtime/io/formats/hdf5/signature.hpp"
#include "runtime/io/input_file.hpp"

namespace flowrun::hdf5 {

struct OpenFile {
  // `as_swmr` lets the library open other files that have such a writer. Throws InputError.
  explicit OpenFile(const std::string& path, bool as_swmr = false);

  File file;
  InputFile input;
  Superblock superblock;
  Id id;
};
using SharedFile = std::shared_ptr<const OpenFile>;

// A file that was reached on the way to a dataset's values.
struct Reached {
  InputFile file;
  bool has_swmr_writer = false;
  std::string dataset{};  // that is read there, if any
};

// Where a name leads.
struct Target {
  std::vector<Reached> trail;  // whose last file holds the object
  SharedFile holder;
  std::string name;  // there
  Id object;
};
// None if there is no such name. Throws InputError if an external link is broken, or the object
// can't be opened.
std::optional<Target> follow_links(SharedFile file, const std::string& name);

// Throws InputError with the library's reason.
Id open_object(const Id& file, const std::string& name);

// The source of a virtual dataset's mapping, or of one block of a numbered series. None if missing.
std::optional<Target> source_of_mapping(const std::string& path, const Id& creation, size_t mapping,
                                        int64_t block);

// The trail, and then a virtual dataset's sources or a dataset's external storage. Throws
// InputError if one is missing or too short.
std::vector<Reached> with_files_behind(const Target& dataset);

// Every link in a file, by its full name.
struct Link {
  std::string name;
  bool is_hard;
};
std::vector<Link> links_in(const Id& file);

}  // namespace flowrun::hdf5
