#include "kernels/plugin/libraries.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <filesystem>
#include <flowrun/errors.hpp>
#include <map>
#include <memory>
#include <mutex>

namespace flowrun {
namespace {

const link_map* map_of(void* library) {
  const link_map* map = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return map;
}

std::vector<const char*> needed_by(const link_map& map) {
  ElfW(Addr) strings = 0;
  for (const ElfW(Dyn)* entry = map.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
  }
  if (strings < map.l_addr) strings += map.l_addr;  // a read-only table isn't relocated
  std::vector<const char*> names;
  for (const ElfW(Dyn)* entry = map.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED)
      names.push_back(reinterpret_cast<const char*>(strings + entry->d_un.d_val));
  }
  return names;
}

// The loader knows each library by the name that asked for it, wherever it was found.
std::vector<const link_map*> with_needed(void* library) {
  std::vector maps{map_of(library)};
  for (size_t k = 0; k < maps.size(); ++k) {
    for (const char* name : needed_by(*maps[k])) {
      const std::unique_ptr<void, int (*)(void*)> needed{dlopen(name, RTLD_LAZY | RTLD_NOLOAD),
                                                         dlclose};
      if (needed && std::ranges::count(maps, map_of(needed.get())) == 0)
        maps.push_back(map_of(needed.get()));
    }
  }
  return maps;
}

}  // namespace

std::vector<InputFile> loaded_files(void* library) {
  static std::mutex mutex;
  static std::map<const link_map*, InputFile> first_seen;
  const std::scoped_lock lock{mutex};
  std::vector<InputFile> files;
  for (const link_map* map : with_needed(library)) {
    if (!first_seen.contains(map))
      first_seen[map] = InputFile::of_code(std::filesystem::absolute(map->l_name));
    const InputFile& file = files.emplace_back(first_seen[map]);
    if (const std::string change = file.change(); !change.empty()) {
      throw InputError{fmt::format(
          "'{}' {} after this process loaded it; start the program again to use the new one",
          file.path(), change)};
    }
  }
  return files;
}

}  // namespace flowrun
