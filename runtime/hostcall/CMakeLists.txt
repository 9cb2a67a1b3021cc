find_package(Threads REQUIRED)
cmake_path(SET root NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../..")

# The service alone, which needs no CUDA.
add_library(flowrun_hostcall_core STATIC
  batch.cpp
  file_table.cpp
  format.cpp
  host_file.cpp
  layout.cpp
  mailboxes.cpp
  output_ring.cpp
  service.cpp
  worker_pool.cpp)
target_include_directories(flowrun_hostcall_core
  PUBLIC "$<BUILD_INTERFACE:${root}/runtime/include>"
  PRIVATE "${root}")
target_compile_features(flowrun_hostcall_core PRIVATE cxx_std_20 INTERFACE cxx_std_17)
target_link_libraries(flowrun_hostcall_core PUBLIC Threads::Threads)
set_target_properties(flowrun_hostcall_core PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  EXPORT_NAME hostcall_core)

# All that a run-time compiler must be given, by the names under which they are included.
set_property(TARGET flowrun_hostcall_core PROPERTY FLOWRUN_DEVICE_HEADERS
  flowrun/stdio.cuh
  flowrun/stdio_names.cuh
  flowrun/hostcall/conversion.hpp
  flowrun/hostcall/output.cuh
  flowrun/hostcall/platform.cuh
  flowrun/hostcall/protocol.hpp
  flowrun/hostcall/request.cuh)

if(FLOWRUN_CUDA)
  add_library(flowrun_hostcall STATIC cuda.cpp)
  target_link_libraries(flowrun_hostcall PUBLIC flowrun_hostcall_core CUDA::cudart_static)
  set_target_properties(flowrun_hostcall PROPERTIES POSITION_INDEPENDENT_CODE ON)
else()
  add_library(flowrun_hostcall INTERFACE)
  target_link_libraries(flowrun_hostcall INTERFACE flowrun_hostcall_core)
endif()
set_target_properties(flowrun_hostcall PROPERTIES EXPORT_NAME hostcall)
add_library(flowrun::hostcall ALIAS flowrun_hostcall)
