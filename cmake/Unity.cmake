# With FLOWRUN_UNITY, each folder's sources are compiled as one, which halves a first build. Names
# that are private to a file must then differ within its folder. Each format's file uses the same
# ones, and Highway includes a file again for each instruction set, so those stay apart.
function(flowrun_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${FLOWRUN_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    file(STRINGS "${source}" includes_itself REGEX "hwy/foreach_target.h")
    cmake_path(GET source PARENT_PATH folder)
    if(NOT includes_itself AND NOT folder MATCHES "/formats$")
      file(RELATIVE_PATH group "${CMAKE_CURRENT_SOURCE_DIR}" "${folder}")
      string(MAKE_C_IDENTIFIER "${group}" group)
      set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()
