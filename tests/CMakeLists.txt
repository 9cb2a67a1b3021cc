add_library(flowrun_test_platform STATIC device/test_device.cpp)
target_link_libraries(flowrun_test_platform PUBLIC flowrun_runtime)
add_executable(flowrun-test-device device/main.cpp)
target_link_libraries(flowrun-test-device PRIVATE flowrun_cli flowrun_test_platform)

add_subdirectory(hostcall)
add_subdirectory(plugins)
