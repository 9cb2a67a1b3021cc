add_executable(flowrun-unit-tests access_test.cpp admission_test.cpp arena_jobs_test.cpp codec_test.cpp
               device_tier_test.cpp planner_test.cpp scheduler_test.cpp store_test.cpp
               threads_test.cpp)
target_link_libraries(flowrun-unit-tests PRIVATE flowrun_registry GTest::gtest_main)
add_test(NAME units COMMAND flowrun-unit-tests)

if(FLOWRUN_HAS_TSAN)
  set(shared_classes store/store.cpp store/host_stage.cpp io/disk.cpp io/file.cpp
      engine/admission.cpp engine/chunk_scheduler.cpp engine/completion.cpp engine/in_order.cpp)
  list(TRANSFORM shared_classes PREPEND "${PROJECT_SOURCE_DIR}/runtime/")
  add_executable(flowrun-tsan-tests admission_test.cpp threads_test.cpp ${shared_classes})
  target_compile_options(flowrun-tsan-tests PRIVATE -fsanitize=thread -O1 -g1)
  target_link_options(flowrun-tsan-tests PRIVATE -fsanitize=thread)
  target_link_libraries(flowrun-tsan-tests PRIVATE flowrun_runtime GTest::gtest_main)
  add_test(NAME units.ThreadSanitizer COMMAND ${fixed_addresses} $<TARGET_FILE:flowrun-tsan-tests>)
endif()
