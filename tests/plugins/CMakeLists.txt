add_library(test_plugins_host MODULE plugins.cpp)
target_link_libraries(test_plugins_host PRIVATE flowrun::plugin)

if(FLOWRUN_CUDA)
  add_library(test_plugins_cuda MODULE plugins.cu)
  target_link_libraries(test_plugins_cuda PRIVATE flowrun::plugin)
  target_compile_options(test_plugins_cuda PRIVATE --extended-lambda)
endif()
