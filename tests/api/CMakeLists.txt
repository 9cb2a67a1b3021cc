find_package(GTest REQUIRED)
include(GoogleTest)

add_executable(api_tests api_test.cpp c_api_test.cpp kept_plans_test.cpp)
target_compile_options(api_tests PRIVATE -O0)
target_link_libraries(api_tests PRIVATE flowrun_api flowrun_test_platform GTest::gtest_main)
gtest_discover_tests(api_tests NO_PRETTY_VALUES PROPERTIES TIMEOUT 120)
