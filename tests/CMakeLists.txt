add_library(flowrun_test_platform STATIC device/test_device.cpp)
target_link_libraries(flowrun_test_platform PUBLIC flowrun_runtime)
add_executable(flowrun-test-device device/main.cpp)
target_link_libraries(flowrun-test-device PRIVATE flowrun_cli flowrun_test_platform)

add_subdirectory(hostcall)
add_subdirectory(plugins)
add_subdirectory(api)

find_package(GTest REQUIRED)
add_executable(flowrun-unit-tests unit/access_test.cpp unit/store_test.cpp)
target_link_libraries(flowrun-unit-tests PRIVATE flowrun_runtime GTest::gtest_main)
add_test(NAME units COMMAND flowrun-unit-tests)
