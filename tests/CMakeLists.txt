add_library(flowrun_test_platform STATIC device/test_device.cpp device/warp.cpp device/decoders.cpp)
target_link_libraries(flowrun_test_platform PUBLIC flowrun_runtime)
# The decoders read bytes as words.
set_source_files_properties(device/decoders.cpp PROPERTIES COMPILE_OPTIONS -fno-strict-aliasing)

find_package(ZLIB REQUIRED)
add_library(flowrun_decode_rig STATIC device/decode_rig.cpp)
target_include_directories(flowrun_decode_rig SYSTEM PUBLIC ${CODECS_INCLUDE_DIRS})
target_link_libraries(flowrun_decode_rig
  PUBLIC flowrun_test_platform ${CODECS_LINK_LIBRARIES} PkgConfig::ZSTD PkgConfig::ISAL ZLIB::ZLIB)

add_executable(flowrun-test-device device/main.cpp)
target_link_libraries(flowrun-test-device PRIVATE flowrun_cli flowrun_test_platform)

find_package(GTest REQUIRED)

# ThreadSanitizer in g++ 12 can't start under the wider address randomisation of recent kernels.
include(CheckCXXSourceCompiles)
find_program(SETARCH setarch)
if(SETARCH)
  set(fixed_addresses "${SETARCH}" "${CMAKE_HOST_SYSTEM_PROCESSOR}" -R)
  execute_process(COMMAND ${fixed_addresses} true RESULT_VARIABLE refused ERROR_QUIET)
  if(refused)
    unset(fixed_addresses)
  endif()
endif()

set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
check_cxx_source_compiles("int main() {}" FLOWRUN_HAS_TSAN)
unset(CMAKE_REQUIRED_FLAGS)

add_subdirectory(faults)
add_subdirectory(fuzz)
add_subdirectory(hostcall)
add_subdirectory(plugins)
add_subdirectory(api)
add_subdirectory(unit)
