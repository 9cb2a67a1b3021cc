add_library(flowrun-test-faults MODULE faults.cpp)
set_target_properties(flowrun-test-faults PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_link_libraries(flowrun-test-faults PRIVATE ${CMAKE_DL_LIBS})
