add_executable(flowrun-unit-tests access_test.cpp admission_test.cpp arena_jobs_test.cpp codec_test.cpp
               device_tier_test.cpp planner_test.cpp scheduler_test.cpp store_test.cpp
               threads_test.cpp)
target_link_libraries(flowrun-unit-tests PRIVATE flowrun_registry GTest::gtest_main)
add_test(NAME units COMMAND flowrun-unit-tests)

add_library(flowrun_decoder_cases OBJECT decoder_test.cpp)
target_link_libraries(flowrun_decoder_cases PUBLIC flowrun_decode_rig GTest::gtest_main)
add_executable(flowrun-decoder-tests)
target_link_libraries(flowrun-decoder-tests PRIVATE flowrun_decoder_cases)
add_test(NAME decoders COMMAND flowrun-decoder-tests)

if(FLOWRUN_HAS_TSAN)
  # Only the decoders themselves are instrumented, in place of the test device's copy of them.
  add_executable(flowrun-decoder-races ../device/decoders.cpp)
  target_compile_options(flowrun-decoder-races PRIVATE -fsanitize=thread -O1 -g1)
  target_link_options(flowrun-decoder-races PRIVATE -fsanitize=thread)
  target_link_libraries(flowrun-decoder-races PRIVATE flowrun_decoder_cases)
  add_test(NAME decoders.barriers COMMAND ${fixed_addresses} $<TARGET_FILE:flowrun-decoder-races>
           --gtest_filter=*KindOfBlock/emulated)

  set(shared_classes store/store.cpp store/host_stage.cpp io/disk.cpp io/file.cpp
      engine/admission.cpp engine/chunk_scheduler.cpp engine/completion.cpp engine/in_order.cpp)
  list(TRANSFORM shared_classes PREPEND "${PROJECT_SOURCE_DIR}/runtime/")
  add_executable(flowrun-tsan-tests admission_test.cpp threads_test.cpp ${shared_classes})
  target_compile_options(flowrun-tsan-tests PRIVATE -fsanitize=thread -O1 -g1)
  # The library has the same classes, in one object with their neighbours. The first copy wins.
  target_link_options(flowrun-tsan-tests PRIVATE -fsanitize=thread LINKER:--allow-multiple-definition)
  target_link_libraries(flowrun-tsan-tests PRIVATE flowrun_runtime GTest::gtest_main)
  add_test(NAME units.ThreadSanitizer COMMAND ${fixed_addresses} $<TARGET_FILE:flowrun-tsan-tests>)
endif()
