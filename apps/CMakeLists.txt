add_subdirectory(lib)

# The command holds its own copy of the engine, which spares it the loader's work at every start.
add_library(flowrun_cli STATIC
  flowrun/arguments.cpp flowrun/cli.cpp flowrun/reference.cpp flowrun/schema.cpp
  flowrun/trials.cpp flowrun/tune.cpp)
target_compile_definitions(flowrun_cli PRIVATE FLOWRUN_VERSION="${PROJECT_VERSION}")
target_link_libraries(flowrun_cli PUBLIC flowrun_registry PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
if(FLOWRUN_MPI)
  add_dependencies(flowrun_cli flowrun_mpi)
endif()

add_executable(flowrun_command flowrun/main.cpp)
set_target_properties(flowrun_command PROPERTIES OUTPUT_NAME flowrun)
target_link_libraries(flowrun_command PRIVATE flowrun_cli)

add_subdirectory(hmmsearch)

if(FLOWRUN_DEVELOP)
  add_subdirectory(examples)
endif()
