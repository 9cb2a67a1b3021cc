find_package(Threads REQUIRED)

add_executable(flowrun-limits limits.cpp host_limits.cpp)
target_compile_features(flowrun-limits PRIVATE cxx_std_20)
target_include_directories(flowrun-limits PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(flowrun-limits PRIVATE Threads::Threads)

if(FLOWRUN_CUDA)
  target_sources(flowrun-limits PRIVATE gpu_limits.cpp)
  target_compile_definitions(flowrun-limits PRIVATE FLOWRUN_GPU_LIMITS)
  target_link_libraries(flowrun-limits PRIVATE CUDA::cudart_static)
  add_executable(flowrun-decoder-bench decoders.cpp)
  target_link_libraries(flowrun-decoder-bench PRIVATE flowrun_runtime)
endif()

add_library(bench_arrays MODULE arrays.cpp)
target_link_libraries(bench_arrays PRIVATE flowrun::flowrun)

add_executable(flowrun-handover handover.cpp)
target_link_libraries(flowrun-handover PRIVATE TBB::tbb Threads::Threads)

find_path(IPS4O_INCLUDE_DIR ips4o.hpp)
find_package(OpenMP COMPONENTS CXX)
if(IPS4O_INCLUDE_DIR AND OpenMP_FOUND)
  add_executable(flowrun-sort-bench sort.cpp)
  target_include_directories(flowrun-sort-bench PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(flowrun-sort-bench SYSTEM PRIVATE ${IPS4O_INCLUDE_DIR})
  target_link_libraries(flowrun-sort-bench PRIVATE flowrun::flowrun OpenMP::OpenMP_CXX atomic)
endif()

add_subdirectory(stdio)
