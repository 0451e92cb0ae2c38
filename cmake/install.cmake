# `cmake --install`, the files for find_package and pkg-config, and the Debian package. lib/python lays out the wheel.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS gemmdispatch gemmdispatch_blas EXPORT shared INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS gemmdispatch_static EXPORT static INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/gemmdispatch TYPE INCLUDE)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
gd_modules(modules)
if(modules)
  install(TARGETS ${modules} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

# Every path below is relative, so an installation can be moved.
if(TARGET gemmdb)
  file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(gemmdb PROPERTIES
    INSTALL_RPATH "$ORIGIN/${libraries};${CMAKE_BUILD_RPATH}" INSTALL_RPATH_USE_LINK_PATH ON
    BUILD_WITH_INSTALL_RPATH ON)  # else CMake pads the run path with an empty entry: the working folder
  install(TARGETS gemmdb)
endif()

# The outside libraries that the archive's code needs.
set(outside stdc++ m)
foreach(part gd_runtime gd_dispatch gd_cpu gd_store gd_core)
  get_target_property(needed ${part} LINK_LIBRARIES)
  list(PREPEND outside ${needed})
endforeach()
list(FILTER outside EXCLUDE REGEX "^gd_")
foreach(library IN LISTS outside)
  set_property(TARGET gemmdispatch_static APPEND PROPERTY INTERFACE_LINK_LIBRARIES $<INSTALL_INTERFACE:$<LINK_ONLY:${library}>>)
endforeach()

set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/gemmdispatch)
install(EXPORT shared NAMESPACE gemmdispatch:: DESTINATION ${folder})
install(EXPORT static NAMESPACE gemmdispatch:: DESTINATION ${folder})
write_basic_package_version_file(gemmdispatchConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/gemmdispatchConfig.cmake ${PROJECT_BINARY_DIR}/gemmdispatchConfigVersion.cmake DESTINATION ${folder})

function(gd_pkg_config name description requires libs)
  file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/gemmdispatch.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
list(FILTER outside INCLUDE REGEX "^absl::")
string(REPLACE "::" "_" abseil "${outside}")
string(REPLACE ";" " " abseil "${abseil}")
gd_pkg_config(gemmdispatch "${PROJECT_DESCRIPTION}" "" -lgemmdispatch)
gd_pkg_config(gemmdispatch-blas "A drop-in for the real GEMM and GEMV of a BLAS" "" -lgemmdispatch_blas)
gd_pkg_config(gemmdispatch-static "${PROJECT_DESCRIPTION}, as an archive" "${abseil}"
  "-l:libgemmdispatch.a -lSQLiteCpp -lsqlite3 -pthread -ldl -lstdc++ -lm")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The gemmdispatch project" CACHE STRING "The Debian package's maintainer")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The library with its headers, the BLAS drop-in, and the gemmdb tuner.")
  set(CPACK_DEBIAN_PACKAGE_SECTION math)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS fonts-dejavu-core)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libabsl-dev, libsqlitecpp-dev, libsqlite3-dev")  # for the archive
  include(CPack)
endif()
