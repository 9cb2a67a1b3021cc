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
