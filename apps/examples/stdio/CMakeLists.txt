# Built as C++, which it also is, so that the project needs no C compiler.
set_source_files_properties(average.c PROPERTIES LANGUAGE CXX)
add_executable(stdio-average-c average.c)

if(FLOWRUN_CUDA)
  add_executable(stdio-average average.cu)
  add_executable(stdio-find-hang find_hang.cu)
  foreach(example stdio-average stdio-find-hang)
    target_link_libraries(${example} PRIVATE flowrun::hostcall)
    target_compile_features(${example} PRIVATE cuda_std_17)
  endforeach()

  add_test(NAME Hostcall.Examples
    COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/check.sh" "$<TARGET_FILE_DIR:stdio-average>")
  set_tests_properties(Hostcall.Examples PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)
endif()
