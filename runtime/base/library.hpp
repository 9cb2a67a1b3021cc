#pragma once

#include <dlfcn.h>

#include <flowrun/errors.hpp>
#include <span>
#include <string>
#include <vector>

// A function of `library`, typed by the vendor's header. The second macro expands renames.
#define FLOWRUN_SYMBOL(library, name) FLOWRUN_EXPANDED_SYMBOL(library, name)
#define FLOWRUN_EXPANDED_SYMBOL(library, name) (library).symbol<decltype(&(name))>(#name)

namespace flowrun {

// A library that only some jobs need.
struct OptionalLibrary {
  const char* name;
  const char* use;
  const char* file;
  const char* how_to_get;
  std::vector<std::string> (*folders)() = nullptr;  // where it may lie, off the loader's path
};

extern const OptionalLibrary kBlosc, kCfitsio, kDeflate, kExpat, kFftwDouble, kFftwSingle, kHdf5,
    kLz4, kOpenBlas, kSndfile, kTiff;
std::span<const OptionalLibrary* const> host_libraries();

// A shared library opened when a job needs it. It stays loaded, because vendors' libraries keep
// threads and exit handlers.
class Library {
 public:
  explicit Library(const OptionalLibrary& library);
  // Opens the first of `paths` that loads. `advice` says how to get the library.
  Library(const std::vector<std::string>& paths, const std::string& advice);

  template <class Pointer>
  Pointer symbol(const std::string& name) const {
    void* found = dlsym(handle_, name.c_str());
    if (found == nullptr) throw Error{dlerror()};
    return reinterpret_cast<Pointer>(found);
  }

 private:
  void* handle_ = nullptr;
};

bool can_load(const OptionalLibrary& library);

}  // namespace flowrun
