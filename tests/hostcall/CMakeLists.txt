include(GoogleTest)
cmake_path(SET root NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../..")

set_source_files_properties(kernels.cu PROPERTIES LANGUAGE CXX)

# A test program and the kernels that it opens. Both are built without optimisation, which shortens
# their build time; the service is not.
function(add_hostcall_tests name)
  add_library(${name}_kernels MODULE kernels.cu)
  add_executable(${name} cpu_device.cpp ${ARGN})
  foreach(target ${name} ${name}_kernels)
    target_include_directories(${target} PRIVATE "${root}" "${root}/runtime/include")
    target_compile_features(${target} PRIVATE cxx_std_20)
    target_compile_options(${target} PRIVATE -O0)
  endforeach()
  target_compile_definitions(${name} PRIVATE KERNELS_LIBRARY="$<TARGET_FILE:${name}_kernels>")
  target_link_libraries(${name} PRIVATE GTest::gtest_main ${CMAKE_DL_LIBS})
  add_dependencies(${name} ${name}_kernels)
endfunction()

set(tests file_test.cpp format_test.cpp output_test.cpp service_test.cpp)

add_hostcall_tests(hostcall_tests ${tests})
target_link_libraries(hostcall_tests PRIVATE flowrun::hostcall)
if(FLOWRUN_CUDA)
  get_target_property(headers flowrun_hostcall_core FLOWRUN_DEVICE_HEADERS)
  list(JOIN headers " " headers)
  target_sources(hostcall_tests PRIVATE cuda_device.cpp)
  target_compile_definitions(hostcall_tests PRIVATE
    WITH_CUDA SOURCE_ROOT="${root}" DEVICE_HEADERS="${headers}")
  target_link_libraries(hostcall_tests PRIVATE CUDA::nvrtc)
endif()
gtest_discover_tests(hostcall_tests NO_PRETTY_VALUES PROPERTIES TIMEOUT 120)

# The same protocol between CPU threads, with the service rebuilt under ThreadSanitizer.
if(FLOWRUN_HAS_TSAN)
  get_target_property(service flowrun_hostcall_core SOURCES)
  list(TRANSFORM service PREPEND "${root}/runtime/hostcall/")
  add_hostcall_tests(hostcall_tsan_tests ${service} ${tests})
  # One file builds fastest. service_test.cpp must be last: its device header hides libc's names.
  set_target_properties(hostcall_tsan_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  foreach(target hostcall_tsan_tests hostcall_tsan_tests_kernels)
    target_compile_options(${target} PRIVATE -fsanitize=thread -g1)
    target_link_options(${target} PRIVATE -fsanitize=thread)
  endforeach()
  add_test(NAME Hostcall.ThreadSanitizer
    COMMAND ${fixed_addresses} $<TARGET_FILE:hostcall_tsan_tests> --gtest_filter=-*/cuda)
else()
  add_test(NAME Hostcall.ThreadSanitizer
    COMMAND "${CMAKE_COMMAND}" -E echo "skipped: the compiler has no ThreadSanitizer here")
endif()
set_tests_properties(Hostcall.ThreadSanitizer PROPERTIES
  TIMEOUT 300
  SKIP_REGULAR_EXPRESSION "skipped: the compiler")
