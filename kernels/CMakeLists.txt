flowrun_embed(monoids kernels/fold/monoids.hpp)
flowrun_embed(order kernels/common/coding.hpp kernels/reduce/order.hpp)
flowrun_embed(section kernels/iir/section.hpp)
flowrun_embed(odd_row kernels/iir/odd_row.hpp)
flowrun_embed(sliding_median kernels/common/coding.hpp kernels/reduce/order.hpp
              kernels/filter/sliding_median.hpp)
flowrun_embed(levels kernels/fir/levels.hpp)
flowrun_embed(bins kernels/histogram/bins.hpp)
flowrun_embed(grid kernels/common/grid.hpp)
flowrun_embed(sort_block kernels/common/coding.hpp kernels/sort/block.hpp)
flowrun_embed(heap kernels/common/coding.hpp kernels/top/heap.hpp)
flowrun_embed(running kernels/scan/running.hpp)
flowrun_embed(buffer runtime/base/buffer.hpp)
flowrun_embed(batch runtime/store/batch.hpp)
flowrun_embed(hmm_layout kernels/hmmsearch/layout.hpp)
file(GLOB device_sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" */*.cuh)
foreach(file IN LISTS device_sources)
  cmake_path(GET file STEM name)
  flowrun_embed(${name} ${file})
endforeach()
get_target_property(stdio_headers flowrun_hostcall_core FLOWRUN_DEVICE_HEADERS)
flowrun_embed_by_name(stdio_headers runtime/include ${stdio_headers})

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(flowrun_kernels STATIC ${sources})
target_include_directories(flowrun_kernels SYSTEM PRIVATE ${FFTW_INCLUDE_DIR} ${KISSFFT_INCLUDE_DIR}
                           ${OPENBLAS_INCLUDE_DIRS})
target_link_libraries(flowrun_kernels PUBLIC flowrun_runtime)
flowrun_compile_by_folder(flowrun_kernels)
# Otherwise g++ copies Highway's tables to the stack for every vector that it compresses.
set_source_files_properties(sort/quicksort.cpp select/compact.cpp PROPERTIES
  COMPILE_OPTIONS -fmerge-all-constants)
# Complex products would otherwise each be tested for infinities.
set_source_files_properties(fft/kissfft.cpp PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)
# Highway steps a pointer back by adding a size that has wrapped.
set_property(SOURCE sort/quicksort.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=pointer-overflow)

# A target of its own, since nvcc doesn't take the runtime's options.
if(FLOWRUN_CUDA)
  add_library(flowrun_radix STATIC sort/radix.cu)
  target_include_directories(flowrun_radix PRIVATE "${PROJECT_SOURCE_DIR}" ../runtime/include)
  set_target_properties(flowrun_radix PROPERTIES CUDA_VISIBILITY_PRESET hidden)
  target_link_libraries(flowrun_kernels PRIVATE flowrun_radix)
endif()
