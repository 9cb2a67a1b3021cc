#include "runtime/base/own_file.hpp"

#include <dlfcn.h>
#include <link.h>

namespace flowrun {

std::string own_file() {
  Dl_info info{};
  const link_map* map = nullptr;
  dladdr1(reinterpret_cast<const void*>(&own_file), &info,
          reinterpret_cast<void**>(const_cast<link_map**>(&map)), RTLD_DL_LINKMAP);
  return map != nullptr && *map->l_name != 0 ? map->l_name : "/proc/self/exe";
}

}  // namespace flowrun
