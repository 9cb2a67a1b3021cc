#pragma once

#include <dlfcn.h>

#include <flowrun/errors.hpp>
#include <string>
#include <vector>

// A function of `library`, typed by the vendor's header. The second macro expands renames.
#define FLOWRUN_SYMBOL(library, name) FLOWRUN_EXPANDED_SYMBOL(library, name)
#define FLOWRUN_EXPANDED_SYMBOL(library, name) (library).symbol<decltype(&(name))>(#name)

namespace flowrun {

// A shared library opened when a job needs it. It stays loaded, because vendors' libraries keep
// threads and exit handlers.
class Library {
 public:
  // Opens the first of `paths` that loads. `advice` says how to get the library.
  Library(const std::vector<std::string>& paths, const std::string& advice) {
    std::string problem;
    for (const std::string& path : paths) {
      handle_ = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      if (problem.empty()) problem = dlerror();
    }
    throw Error{problem + "; " + advice};
  }

  template <class Pointer>
  Pointer symbol(const std::string& name) const {
    void* found = dlsym(handle_, name.c_str());
    if (found == nullptr) throw Error{dlerror()};
    return reinterpret_cast<Pointer>(found);
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace flowrun
