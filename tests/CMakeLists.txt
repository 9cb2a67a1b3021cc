add_executable(flowrun-test-device device/test_device.cpp)
target_link_libraries(flowrun-test-device PRIVATE flowrun_cli)

add_subdirectory(hostcall)
