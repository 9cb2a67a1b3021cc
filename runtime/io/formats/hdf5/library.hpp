// HDF5's C library, loaded when a job needs it.
#pragma once

#include <hdf5.h>

#include <mutex>
#include <utility>

#include "runtime/base/library.hpp"
#include "runtime/io/formats/format.hpp"

// One of its functions. Call it under a Lock.
#define FLOWRUN_H5(name)                                                     \
  ([] {                                                                      \
    static const auto kFunction = FLOWRUN_SYMBOL(hdf5::library(), H5##name); \
    return kFunction;                                                        \
  }())

namespace flowrun::hdf5 {

const Library& library();

// Not every build of the library is thread-safe.
using Lock = std::unique_lock<std::recursive_mutex>;
[[nodiscard]] Lock lock();

// A predefined identifier such as "T_STD_I8LE", whose macro would need the library to be linked.
hid_t predefined(const std::string& name);

// Throws InputError with the innermost cause of the last call's failure.
[[noreturn]] void fail();

template <class Result>
Result checked(Result result) {
  if (result < 0) fail();
  return result;
}

// Owns an identifier of any kind.
class Id {
 public:
  explicit Id(hid_t id) : id_{checked(id)} {}
  Id(Id&& other) noexcept : id_{std::exchange(other.id_, H5I_INVALID_HID)} {}
  ~Id();

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

Id properties(const std::string& kind);  // such as "DATASET_CREATE"
Id space_of(const Shape& shape);
Shape shape_of(const Id& space);

// The type that h5py stores for a dtype.
Id type_of(DType dtype, bool swapped = false);

}  // namespace flowrun::hdf5
