find_package(Threads REQUIRED)
find_package(TBB REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)  # only the headers
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(HWY REQUIRED libhwy)
pkg_check_modules(SLEEF REQUIRED IMPORTED_TARGET sleef)
pkg_check_modules(STB REQUIRED stb)  # only the headers
find_path(FFTW_INCLUDE_DIR fftw3.h REQUIRED)  # only the header: FFTW is loaded when a job needs it
pkg_check_modules(OPENBLAS REQUIRED openblas)  # likewise
pkg_check_modules(SNDFILE REQUIRED sndfile)  # likewise
pkg_check_modules(CODECS REQUIRED liblz4 blosc libdeflate cfitsio)  # likewise
pkg_check_modules(TIFF REQUIRED libtiff-4>=4.5 expat)  # likewise
pkg_check_modules(HDF5 REQUIRED hdf5)  # likewise, by the name that goes with these headers
list(GET HDF5_LINK_LIBRARIES 0 hdf5_library)
file(REAL_PATH "${hdf5_library}" hdf5_library)
string(REGEX MATCH "libhdf5[^/.]*\\.so\\.[0-9]+" HDF5_SONAME "${hdf5_library}")
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# Programs take the archive where there is one, since these sonames differ between distributions.
# libflowrun can't, because such archives are often not position-independent.
function(flowrun_find_library variable name)
  find_library(${variable}_FOR_PROGRAMS NAMES lib${name}.a ${name} REQUIRED)
  find_library(${variable}_FOR_LIBRARIES NAMES ${name} REQUIRED)
  set(is_program "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")
  set(${variable} "$<IF:${is_program},${${variable}_FOR_PROGRAMS},${${variable}_FOR_LIBRARIES}>" PARENT_SCOPE)
endfunction()
flowrun_find_library(YAML_CPP_LIBRARY yaml-cpp)
flowrun_find_library(URING_LIBRARY uring)

include(CheckLanguage)
if(NOT DEFINED CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(NVCC nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
  if(NVCC)
    set(CMAKE_CUDA_COMPILER "${NVCC}")
  endif()
endif()
check_language(CUDA)
find_package(CUDAToolkit 12.8 QUIET)
include(CMakeDependentOption)
cmake_dependent_option(FLOWRUN_CUDA "Build the CUDA device" ON "CUDAToolkit_FOUND;CMAKE_CUDA_COMPILER" OFF)
if(FLOWRUN_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
  endif()
  enable_language(CUDA)
endif()

find_package(MPI QUIET COMPONENTS C)
cmake_dependent_option(FLOWRUN_MPI "Build the module for mpirun and srun" ON "MPI_C_FOUND;NOT SKBUILD" OFF)
message(STATUS "flowrun: CUDA device ${FLOWRUN_CUDA}, MPI ${FLOWRUN_MPI}")
