option(GEMMDISPATCH_OPENCL "Build the OpenCL back end, if the loader and its C++ bindings are found" ON)
if(NOT GEMMDISPATCH_OPENCL)
  return()
endif()
find_package(OpenCL QUIET)
find_path(OpenCL_HPP_DIR CL/opencl.hpp HINTS ${OpenCL_INCLUDE_DIRS})
if(NOT OpenCL_FOUND OR NOT OpenCL_HPP_DIR)
  message(STATUS "No OpenCL back end: it needs ocl-icd-opencl-dev and opencl-clhpp-headers")
  return()
endif()

gd_embed(kernel_files kernels/*)
configure_file(driver/kernel_files.cc.in kernel_files.cc @ONLY)

gd_library(gd_opencl
  SOURCES engine.cc ${CMAKE_CURRENT_BINARY_DIR}/kernel_files.cc
          planning/guesses.cc planning/layout.cc planning/recipe.cc planning/tiling.cc
          driver/addresses.cc driver/launcher.cc driver/platform.cc driver/programs.cc driver/scratch.cc
  DEPS gd_core gd_store ${OpenCL_LIBRARIES})
target_include_directories(gd_opencl SYSTEM PUBLIC ${OpenCL_HPP_DIR} ${OpenCL_INCLUDE_DIRS})
# The driver takes microseconds over each launch, so more would only slow the build.
target_compile_options(gd_opencl PRIVATE -O1)

add_library(gemmdispatch_opencl MODULE module.cc)
target_link_libraries(gemmdispatch_opencl PRIVATE gd_opencl)
target_link_options(gemmdispatch_opencl PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL LINKER:--no-undefined)
