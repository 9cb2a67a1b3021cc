#include "runtime/io/formats/hdf5/chunk_address.hpp"

#if __has_include(<H5FDdevelop.h>)
#include <H5FDdevelop.h>
#endif

namespace flowrun::hdf5 {
namespace {

// The library's driver for ordinary files, and who is asking. The Lock guards them.
H5FD_class_t plain_driver;
thread_local std::optional<ChunkAddress>* asking = nullptr;

herr_t read_or_note(H5FD_t* file, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size,
                    void* to) {
  if (asking == nullptr || to != asking)
    return plain_driver.read(file, type, transfer, address, size, to);
  *asking = {static_cast<int64_t>(address), static_cast<u32>(size), 0};
  return 0;
}

// Only an open file tells of its driver.
hid_t make_access(const std::string& path) {
  const hid_t access = checked(FLOWRUN_H5(Pcreate)(predefined("P_CLS_FILE_ACCESS_ID")));
  checked(FLOWRUN_H5(Pset_fapl_sec2)(access));
  H5FD_t* file = FLOWRUN_H5(FDopen)(path.c_str(), 0, access, HADDR_UNDEF);
  if (file == nullptr) fail();
  H5FD_class_t driver = plain_driver = *file->cls;
  FLOWRUN_H5(FDclose)(file);
  driver.read = read_or_note;
  driver.terminate = nullptr;
  checked(FLOWRUN_H5(Pset_driver)(access, checked(FLOWRUN_H5(FDregister)(&driver)), nullptr));
  return access;
}

}  // namespace

hid_t addressing_access(const std::string& path) {
  static const hid_t kAccess = make_access(path);
  return kAccess;
}

std::optional<ChunkAddress> address_of_chunk(const Id& dataset, const Shape& origin) {
  const std::vector<hsize_t> at{origin.begin(), origin.end()};
  std::optional<ChunkAddress> address;
  u32 skipped = 0;
  asking = &address;
#if H5_VERS_MAJOR >= 2
  size_t room = std::numeric_limits<size_t>::max();
  const herr_t result =
      FLOWRUN_H5(Dread_chunk2)(dataset, H5P_DEFAULT, at.data(), &skipped, asking, &room);
#else
  const herr_t result = FLOWRUN_H5(Dread_chunk)(dataset, H5P_DEFAULT, at.data(), &skipped, asking);
#endif
  asking = nullptr;
  try {
    checked(result);
  } catch (const InputError& error) {
    if (std::string_view{error.what()}.find("chunk address isn't") != std::string_view::npos)
      return std::nullopt;
    throw InputError{fmt::format("the index of chunks is damaged ({})", error.what())};
  }
  if (!address) throw InputError{"the index of chunks is damaged: this one is empty"};
  address->skipped = skipped;
  return address;
}

}  // namespace flowrun::hdf5
