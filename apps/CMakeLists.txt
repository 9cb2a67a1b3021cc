add_library(flowrun_cli STATIC
  lib/registry.cpp flowrun/arguments.cpp flowrun/cli.cpp flowrun/reference.cpp flowrun/schema.cpp)
target_compile_definitions(flowrun_cli PRIVATE FLOWRUN_VERSION="${PROJECT_VERSION}")
target_link_libraries(flowrun_cli PUBLIC flowrun_kernels PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(flowrun_command flowrun/main.cpp)
set_target_properties(flowrun_command PROPERTIES OUTPUT_NAME flowrun)
target_link_libraries(flowrun_command PRIVATE flowrun_cli)

if(FLOWRUN_DEVELOP)
  add_subdirectory(examples/stdio)
endif()
