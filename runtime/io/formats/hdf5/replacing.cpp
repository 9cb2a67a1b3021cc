#include "runtime/io/formats/hdf5/replacing.hpp"

#include <fcntl.h>

#include "runtime/io/formats/container.hpp"
#include "runtime/io/formats/hdf5/attributes.hpp"
#include "runtime/io/formats/hdf5/files.hpp"

namespace flowrun::hdf5 {
namespace {

// Something else that the file holds, or "". Throws InputError if it can't tell.
std::string other_content(const std::string& path, const Content& written) {
  const Lock held = lock();
  const OpenFile file{path};
  if (file.superblock.has_swmr_writer) throw InputError{"another program is writing it"};
  for (const auto& [name, is_hard] : links_in(file.id)) {
    if (!is_hard) return "links, such as " + name;
    const Id object = open_object(file.id, name);
    if (FLOWRUN_H5(Iget_type)(object) == H5I_DATASET) {
      if (written.datasets.contains(name) || (written.has_dimensions && is_bare_dimension(object)))
        continue;
      return "other datasets, such as " + name;
    }
    if (FLOWRUN_H5(Iget_type)(object) != H5I_GROUP) return "types, such as " + name;
    const auto within = written.datasets.lower_bound(name + "/");
    if (within == written.datasets.end() || !within->starts_with(name + "/"))
      return "other groups, such as " + name;
    if (const std::vector<std::string> names = attribute_names(object); !names.empty())
      return fmt::format("attributes of the group {}, such as '{}'", name, names[0]);
  }
  for (const std::string& name : attribute_names(file.id)) {
    if (!written.root_attributes.contains(name))
      return fmt::format("root attributes, such as '{}'", name);
  }
  return file.superblock.offset > 0 ? "a user block, such as MATLAB's header" : "";
}

}  // namespace

void refuse_to_lose_content(const std::string& path, const Content& written) {
  std::string other;
  try {
    const File file = File::open(path, O_RDONLY);
    if (!find_superblock(file)) return refuse_older_formats(file);
    other = other_content(path, written);
  } catch (const InputError& error) {
    throw InputError{
        fmt::format("can't tell what replacing '{}' would lose: {}", path, error.what())};
  }
  if (!other.empty()) refuse_to_replace(path, other);
}

}  // namespace flowrun::hdf5
