#include "runtime/base/library.hpp"

#include <fmt/format.h>

#include <array>

namespace flowrun {
namespace {

// The wheel's copy has a name of its own, so that no other package's can take its place.
std::vector<std::string> paths_of(const OptionalLibrary& library) {
  if (library.folders == nullptr) return {std::string{"flowrun-"} + library.file, library.file};
  std::vector<std::string> paths{library.file};
  for (const std::string& folder : library.folders()) paths.push_back(folder + "/" + library.file);
  return paths;
}

}  // namespace

const OptionalLibrary kBlosc{"c-blosc", "chunks in Blosc", "libblosc.so.1",
                             "apt install libblosc1"};
const OptionalLibrary kCfitsio{"CFITSIO", "FITS tiles in HCOMPRESS", "libcfitsio.so.10",
                               "apt install libcfitsio10"};
const OptionalLibrary kDeflate{"libdeflate", "writing gzip chunks at any level but 1",
                               "libdeflate.so.0", "apt install libdeflate0"};
const OptionalLibrary kExpat{"Expat", "OME-TIFF", "libexpat.so.1", "apt install libexpat1"};
const OptionalLibrary kFftwDouble{"FFTW", "fast transforms of float64", "libfftw3_threads.so.3",
                                  "apt install libfftw3-double3"};
const OptionalLibrary kFftwSingle{"FFTW", "fast transforms of float32", "libfftw3f_threads.so.3",
                                  "apt install libfftw3-single3"};
const OptionalLibrary kHdf5{"HDF5", "HDF5 and NetCDF-4 files", FLOWRUN_HDF5_SONAME,
                            "install the package that has " FLOWRUN_HDF5_SONAME};
const OptionalLibrary kLz4{"LZ4", "chunks in LZ4", "liblz4.so.1", "apt install liblz4-1"};
const OptionalLibrary kOpenBlas{"OpenBLAS", "products on the CPU", "libopenblas.so.0",
                                "apt install libopenblas0"};
const OptionalLibrary kSndfile{"libsndfile", "FLAC and compressed WAV files", "libsndfile.so.1",
                               "apt install libsndfile1"};
const OptionalLibrary kTiff{"libtiff", "reading TIFF", "libtiff.so.6", "apt install libtiff6"};

std::span<const OptionalLibrary* const> host_libraries() {
  static constexpr std::array kAll{&kFftwSingle, &kFftwDouble, &kOpenBlas, &kHdf5,
                                   &kBlosc,      &kLz4,        &kDeflate,  &kTiff,
                                   &kExpat,      &kCfitsio,    &kSndfile};
  return kAll;
}

Library::Library(const OptionalLibrary& library)
    : Library{paths_of(library), fmt::format("{} is needed for {} ({})", library.name, library.use,
                                             library.how_to_get)} {}

Library::Library(const std::vector<std::string>& paths, const std::string& advice) {
  std::string problem;
  for (const std::string& path : paths) {
    handle_ = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (problem.empty() || problem.starts_with("flowrun-")) problem = dlerror();
  }
  throw Error{problem + "; " + advice};
}

bool can_load(const OptionalLibrary& library) {
  try {
    const Library loaded{library};
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace flowrun
