# flowrun_embed(NAME FILE...) makes "embedded/NAME.hpp", which holds the files' text as
# flowrun::embedded::NAME, for compiling at run time.
function(flowrun_embed name)
  set(text "")
  foreach(file IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${file}")
    file(READ "${PROJECT_SOURCE_DIR}/${file}" part)
    string(REPLACE "#pragma once\n" "" part "${part}")
    string(APPEND text "${part}")
  endforeach()
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/embedded/${name}.hpp" @ONLY CONTENT
"#pragma once
namespace flowrun::embedded {
inline constexpr const char* @name@ = R\"flowrun(@text@)flowrun\";
}
")
endfunction()

# flowrun_embed_by_name(NAME FOLDER FILE...) keeps the files apart, as pairs of a name and a text.
function(flowrun_embed_by_name name folder)
  set(pairs "")
  foreach(file IN LISTS ARGN)
    set(path "${PROJECT_SOURCE_DIR}/${folder}/${file}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    file(READ "${path}" text)
    string(APPEND pairs "{\"${file}\", R\"flowrun(${text})flowrun\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/embedded/${name}.hpp" @ONLY CONTENT
"#pragma once
namespace flowrun::embedded {
inline constexpr const char* @name@[][2] = {@pairs@};
}
")
endfunction()
