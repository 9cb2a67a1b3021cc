file(GLOB sources CONFIGURE_DEPENDS
     base/*.cpp expr/*.cpp job/*.cpp plan/*.cpp engine/*.cpp store/*.cpp
     io/*.cpp io/codecs/*.cpp io/formats/*.cpp io/formats/*/*.cpp io/plot/*.cpp device/code_cache.cpp device/host_memory.cpp
     device/numa.cpp cluster/launch.cpp cluster/ranks.cpp)
add_library(flowrun_runtime STATIC ${sources})
target_include_directories(flowrun_runtime
  PUBLIC "${PROJECT_SOURCE_DIR}" include "${PROJECT_BINARY_DIR}/generated")
target_include_directories(flowrun_runtime SYSTEM PRIVATE ${STB_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_include_directories(flowrun_runtime SYSTEM PRIVATE ${HDF5_INCLUDE_DIR} ${SNDFILE_INCLUDE_DIRS}
                           ${CODECS_INCLUDE_DIRS} ${TIFF_INCLUDE_DIRS})
set_source_files_properties(base/library.cpp PROPERTIES
  COMPILE_DEFINITIONS "FLOWRUN_HDF5_SONAME=\"${HDF5_SONAME}\"")
target_link_libraries(flowrun_runtime
  PUBLIC flowrun::hostcall TBB::tbb fmt::fmt Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE PkgConfig::SLEEF PkgConfig::ZSTD PkgConfig::ISAL spdlog::spdlog_header_only
          ${YAML_CPP_LIBRARY} ${URING_LIBRARY})

# Products are never fused, so that every instruction set and the GPU round alike. Plain loops
# vectorise only without errno and traps. Three Highway targets keep the build short.
target_compile_options(flowrun_runtime PUBLIC -ffp-contract=off -fno-math-errno -fno-trapping-math)
target_compile_options(flowrun_runtime PRIVATE -fno-plt)  # SLEEF is called for every vector
target_compile_definitions(flowrun_runtime PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

target_include_directories(flowrun_runtime SYSTEM PUBLIC ${HWY_INCLUDE_DIRS})
# Only Highway's assertions need its library, so a release build doesn't load it.
target_link_libraries(flowrun_runtime PUBLIC ${HWY_LINK_LIBRARIES})
target_link_options(flowrun_runtime PUBLIC LINKER:--as-needed)

if(FLOWRUN_CUDA)
  flowrun_embed(prelude runtime/base/buffer.hpp runtime/expr/scalar.hpp runtime/expr/codec.hpp
                runtime/device/cuda/call.cuh)
  file(GLOB cuda_sources CONFIGURE_DEPENDS device/cuda/*.cpp)
  target_sources(flowrun_runtime PRIVATE ${cuda_sources})
  cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH cuda_root)
  target_compile_definitions(flowrun_runtime PUBLIC FLOWRUN_CUDA_ROOT="${cuda_root}")
  set_source_files_properties(device/cuda/toolkit.cpp PROPERTIES
    COMPILE_DEFINITIONS FLOWRUN_CUDA_MAJOR=${CUDAToolkit_VERSION_MAJOR})
  # A target of its own, since nvcc doesn't take the runtime's options.
  add_library(flowrun_fixed_kernels STATIC device/cuda/copies.cu device/cuda/decoders.cu)
  target_include_directories(flowrun_fixed_kernels PRIVATE "${PROJECT_SOURCE_DIR}" include)
  set_target_properties(flowrun_fixed_kernels PROPERTIES CUDA_VISIBILITY_PRESET hidden)
  target_link_libraries(flowrun_runtime PUBLIC CUDA::cudart_static PRIVATE flowrun_fixed_kernels)
else()
  target_sources(flowrun_runtime PRIVATE device/no_cuda.cpp)
endif()

flowrun_compile_by_folder(flowrun_runtime)

add_subdirectory(hostcall)

# Only ranks load it, so the programs start where there is no MPI.
if(FLOWRUN_MPI)
  add_library(flowrun_mpi MODULE cluster/mpi_module.cpp)
  target_include_directories(flowrun_mpi PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(flowrun_mpi PRIVATE MPI::MPI_C)
  target_compile_definitions(flowrun_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  set_target_properties(flowrun_mpi PROPERTIES
    PREFIX "" OUTPUT_NAME mpi LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/flowrun"
    INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
endif()

# For plugins, which need one header and no library.
add_library(flowrun_plugin INTERFACE)
target_include_directories(flowrun_plugin INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
set_target_properties(flowrun_plugin PROPERTIES EXPORT_NAME plugin)
add_library(flowrun::plugin ALIAS flowrun_plugin)
