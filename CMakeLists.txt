cmake_minimum_required(VERSION 3.22)
project(gemmdispatch VERSION 0.1.0 LANGUAGES C CXX)

option(GEMMDISPATCH_BUILD_TOOLS "Build gemmdb, gemmbench and the examples" ${PROJECT_IS_TOP_LEVEL})
option(GEMMDISPATCH_BUILD_TESTS "Build the tests (needs the tools)" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

include(cmake/targets.cmake)
find_package(absl REQUIRED)
find_package(Threads REQUIRED)

# One target a folder, each depending only on those above it.
gd_add_folders(lib/core lib/store lib/backends/cpu lib/backends/cuda lib/dispatch)
if(GEMMDISPATCH_BUILD_TOOLS)
  gd_add_folders(lib/tune lib/report lib/formats tools/gemmdb tools/gemmbench examples)
endif()
if(GEMMDISPATCH_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
