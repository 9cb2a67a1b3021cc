# The other names of flowrun-hmmsearch, and its compiled kernels, lie in the build as they will in
# the prefix.
function(flowrun_install_search commands prefix)
  foreach(program hmmscan phmmer jackhmmer)
    install(PROGRAMS "${PROJECT_BINARY_DIR}/bin/flowrun-${program}" DESTINATION "${commands}")
  endforeach()
  install(DIRECTORY "${PROJECT_BINARY_DIR}/libexec" DESTINATION "${prefix}" USE_SOURCE_PERMISSIONS)
  install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/flowrun/kernels" DESTINATION "${prefix}/lib/flowrun")
endfunction()

if(SKBUILD)
  install(TARGETS flowrun LIBRARY DESTINATION flowrun)
  install(TARGETS flowrun_command flowrun-hmmsearch RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  flowrun_install_search("${SKBUILD_SCRIPTS_DIR}" "${SKBUILD_DATA_DIR}")
  install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/flowrun/kernels" DESTINATION flowrun)
  install(FILES runtime/include/flowrun/plugin.h DESTINATION flowrun/include/flowrun)
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(config_dir "${CMAKE_INSTALL_LIBDIR}/cmake/flowrun")

install(TARGETS flowrun_command flowrun-hmmsearch)
flowrun_install_search("${CMAKE_INSTALL_BINDIR}" .)
install(TARGETS flowrun flowrun_plugin flowrun_hostcall flowrun_hostcall_core EXPORT flowrun
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
if(FLOWRUN_MPI)
  install(TARGETS flowrun_mpi LIBRARY DESTINATION lib/flowrun COMPONENT mpi)
endif()
install(DIRECTORY runtime/include/ TYPE INCLUDE)
install(DIRECTORY docs graphs TYPE DOC)
install(EXPORT flowrun NAMESPACE flowrun:: FILE flowrunTargets.cmake DESTINATION "${config_dir}")
configure_file(cmake/flowrunConfig.cmake.in package/flowrunConfig.cmake @ONLY)
write_basic_package_version_file(package/flowrunConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY "${PROJECT_BINARY_DIR}/package/" DESTINATION "${config_dir}")

set(CPACK_GENERATOR DEB)
# Nobody publishes this package. Whoever builds it may sign as Debian's own tools expect.
set(maintainer "Unmaintained local build <root@localhost>")
if(DEFINED ENV{DEBFULLNAME} AND DEFINED ENV{DEBEMAIL})
  set(maintainer "$ENV{DEBFULLNAME} <$ENV{DEBEMAIL}>")
endif()
set(CPACK_PACKAGE_CONTACT "${maintainer}" CACHE STRING "The .deb's maintainer")
# Without the MPI module, which would make everyone install MPI, and suits only the one it was built with.
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};flowrun;Unspecified;/")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Jobs load these libraries and run the compiler only when they need them.
string(REGEX MATCH "[0-9]+$" hdf5_abi "${HDF5_SONAME}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "libfftw3-single3, libfftw3-double3, libhdf5-${hdf5_abi}-1 | libhdf5-${hdf5_abi}, libsndfile1, libtiff6, libexpat1, libcfitsio10, libblosc1, liblz4-1, libdeflate0, libopenblas0, g++")
include(CPack)
