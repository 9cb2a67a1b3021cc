add_library(flowrun_registry STATIC registry.cpp)
target_link_libraries(flowrun_registry PUBLIC flowrun_kernels)

add_library(flowrun_api OBJECT api.cpp array_io.cpp bindings.cpp c_api.cpp c_functions.cpp channels.cpp engine.cpp
            job_data.cpp sliced_source.cpp)
target_compile_definitions(flowrun_api PRIVATE FLOWRUN_VERSION="${PROJECT_VERSION}")
target_link_libraries(flowrun_api PUBLIC flowrun_cli)

add_library(flowrun SHARED)
add_library(flowrun::flowrun ALIAS flowrun)
target_link_libraries(flowrun PRIVATE flowrun_api INTERFACE flowrun_plugin)
target_compile_features(flowrun INTERFACE cxx_std_20)
target_link_options(flowrun PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
if(NOT FLOWRUN_FUZZ)  # a sanitizer's runtime is left for the program to bring
  target_link_options(flowrun PRIVATE "LINKER:-z,defs")
endif()
set_target_properties(flowrun PROPERTIES LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
if(NOT SKBUILD)  # a wheel can't hold links
  set_target_properties(flowrun PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()
