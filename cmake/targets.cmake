# Settings that all our targets share, and helpers to declare them.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# Device back ends are modules that the run path finds in lib/, wherever the tree is moved.
set(CMAKE_BUILD_RPATH "$ORIGIN/../lib")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")

# gd_library(NAME SOURCES file... DEPS target...): an internal library, included as "folder/file.h".
function(gd_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;DEPS" ${ARGN})
  add_library(${name} STATIC ${arg_SOURCES})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/lib)
  target_link_libraries(${name} PUBLIC ${arg_DEPS})
endfunction()

# gd_public(TARGET NAME): a library that users link, as gemmdispatch::NAME, whether it is installed or not.
function(gd_public target name)
  add_library(gemmdispatch::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endfunction()

# gd_run_path(TARGET folder...): gives a target that is installed one run path, in the build tree too: these folders
# and those of the outside libraries that it links. CMake would otherwise make room for the change with an empty
# entry, which the loader takes for the working folder.
function(gd_run_path target)
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH "${ARGN}" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
endfunction()

# gd_modules(VARIABLE): those of the modules that the library and gemmdb open which this build has.
function(gd_modules variable)
  set(modules "")
  foreach(module gemmdispatch_cuda gemmdispatch_opencl gemmdb_plot)
    if(TARGET ${module})
      list(APPEND modules ${module})
    endif()
  endforeach()
  set(${variable} ${modules} PARENT_SCOPE)
endfunction()

# gd_test(NAME SOURCES file... DEPS target...): one GoogleTest program, and one CTest entry.
function(gd_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;DEPS" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${arg_DEPS} GTest::gmock GTest::gtest_main)
  # Optimising GoogleTest's macros would take most of a clean build's time.
  target_compile_options(${name} PRIVATE -O0)
  if(TARGET gd_test_headers)
    target_precompile_headers(${name} REUSE_FROM gd_test_headers)
  endif()
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# gd_embed(VARIABLE PATTERN): sets the variable, for configure_file, to C++ initialisers {"name", "text"}, one for
# each text file that matches. Adding or editing a file configures again.
function(gd_embed variable pattern)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(entries "")
  foreach(file IN LISTS files)
    get_filename_component(name ${file} NAME)
    file(READ ${file} text)
    string(APPEND entries "\n{\"${name}\", R\"gd_embed(${text})gd_embed\"},")
  endforeach()
  set(${variable} "${entries}" PARENT_SCOPE)
endfunction()

# gd_require(PACKAGE [find_package's arguments]): stops, if it is missing, with what to install.
set(gd_debian_absl libabsl-dev)
set(gd_debian_CLI11 libcli11-dev)
set(gd_debian_GTest "libgtest-dev libgmock-dev")
set(gd_debian_nlohmann_json nlohmann-json3-dev)
set(gd_debian_Python "python3-dev python3-numpy")
set(gd_debian_RapidJSON rapidjson-dev)
set(gd_debian_simdjson libsimdjson-dev)
set(gd_debian_SQLiteCpp "libsqlitecpp-dev libsqlite3-dev")
set(gd_debian_ZLIB zlib1g-dev)
macro(gd_require package)
  find_package(${package} ${ARGN})
  if(NOT ${package}_FOUND)
    message(FATAL_ERROR "gemmdispatch needs ${package}. On Debian or Ubuntu:\n  apt install ${gd_debian_${package}}\n"
      "docs/installing.md lists all that each part needs.")
  endif()
endmacro()
