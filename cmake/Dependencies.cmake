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
find_path(STB_INCLUDE_DIR stb/stb_image_write.h REQUIRED)
find_path(KISSFFT_INCLUDE_DIR kissfft/kissfft.hh REQUIRED)
find_path(FFTW_INCLUDE_DIR fftw3.h REQUIRED)  # only the header: FFTW is loaded when a job needs it
pkg_check_modules(OPENBLAS REQUIRED openblas)  # likewise
pkg_check_modules(SNDFILE REQUIRED sndfile)  # likewise
pkg_check_modules(CODECS REQUIRED liblz4 blosc libdeflate cfitsio)  # likewise
pkg_check_modules(TIFF REQUIRED libtiff-4>=4.5 expat)  # likewise
pkg_check_modules(HDF5_HINT QUIET hdf5)  # likewise, by the name that goes with these headers
find_path(HDF5_INCLUDE_DIR hdf5.h HINTS ${HDF5_HINT_INCLUDE_DIRS} REQUIRED)
find_library(HDF5_LIBRARY hdf5 HINTS ${HDF5_HINT_LIBRARY_DIRS} REQUIRED)
file(REAL_PATH "${HDF5_LIBRARY}" hdf5_library)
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

# CUDA and MPI count only if they are whole. `check_language` doesn't try a compiler that is named.
include(CheckLanguage)
include(CMakeDependentOption)
find_program(NVCC nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
if(NVCC AND NOT DEFINED ENV{CUDACXX})
  set(ENV{CUDACXX} "${NVCC}")
endif()
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  find_package(CUDAToolkit 12.8 QUIET)
endif()
set(has_cuda ${CUDAToolkit_FOUND})
foreach(header nvrtc.h cufftXt.h cublasLt.h nvtx3/nvToolsExt.h)
  unset(found)
  find_file(found ${header} PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CACHE)
  if(has_cuda AND NOT found)
    message(STATUS "flowrun: the CUDA toolkit lacks ${header}")
    set(has_cuda OFF)
  endif()
endforeach()
cmake_dependent_option(FLOWRUN_CUDA "Build the CUDA device" ON has_cuda OFF)
if(FLOWRUN_CUDA)
  # A card also runs the code for an earlier one of its family.
  set(usual_architectures 75 80-real 90-real 100-real 120-real)
  if(FLOWRUN_DEVELOP)
    set(usual_architectures 75-virtual 90-real)
  endif()
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES ${usual_architectures})
  endif()
  enable_language(CUDA)
endif()

# FindMPI ends the run if the wrapper names folders that aren't there.
find_program(MPI_C_COMPILER mpicc)
if(MPI_C_COMPILER AND NOT SKBUILD)
  execute_process(COMMAND "${MPI_C_COMPILER}" -E -include mpi.h -x c /dev/null
                  RESULT_VARIABLE lacks_mpi OUTPUT_QUIET ERROR_QUIET)
endif()
if(NOT lacks_mpi AND NOT SKBUILD)
  find_package(MPI QUIET COMPONENTS C)
endif()
cmake_dependent_option(FLOWRUN_MPI "Build the module for mpirun and srun" ON MPI_C_FOUND OFF)
message(STATUS "flowrun: CUDA device ${FLOWRUN_CUDA}, MPI ${FLOWRUN_MPI}")
