add_executable(flowrun-hmmsearch main.cpp command_line.cpp)
target_link_libraries(flowrun-hmmsearch PRIVATE flowrun_cli)

# Its other names. A wheel can't hold links, so there they are scripts.
function(flowrun_name_search path)
  set(file "${PROJECT_BINARY_DIR}/${path}")
  cmake_path(GET file PARENT_PATH folder)
  file(RELATIVE_PATH target "${folder}" "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/flowrun-hmmsearch")
  file(MAKE_DIRECTORY "${folder}")
  if(SKBUILD)
    configure_file(other_name.in "${file}" @ONLY FILE_PERMISSIONS
                   OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  else()
    file(CREATE_LINK "${target}" "${file}" SYMBOLIC)
  endif()
endfunction()
foreach(program hmmsearch hmmscan phmmer jackhmmer)
  flowrun_name_search(libexec/flowrun/hmmer/${program})
  if(NOT program STREQUAL hmmsearch)
    flowrun_name_search(bin/flowrun-${program})
  endif()
endforeach()

# Its kernels take many seconds to compile, so the build does that. Unchanged ones are found again.
if(FLOWRUN_DEVELOP)
  set(usual_gpus 90)
else()
  set(usual_gpus 75 80 86 89 90 100 120)
endif()
set(FLOWRUN_SEARCH_GPUS "${usual_gpus}" CACHE STRING
    "The compute capabilities that profile search is compiled for ahead of time")
file(MAKE_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/flowrun/kernels")
if(FLOWRUN_CUDA AND FLOWRUN_SEARCH_GPUS AND NOT CMAKE_CROSSCOMPILING)
  list(TRANSFORM FLOWRUN_SEARCH_GPUS PREPEND --compile-for= OUTPUT_VARIABLE flags)
  add_custom_command(TARGET flowrun-hmmsearch POST_BUILD VERBATIM
    COMMAND "${CMAKE_COMMAND}" -E env "FLOWRUN_CACHE=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/flowrun/kernels"
            $<TARGET_FILE:flowrun-hmmsearch> ${flags})
endif()
