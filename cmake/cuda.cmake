# Finds the CUDA Toolkit. Without one, everything else still builds.

# Enabling the language fixes the compiler and architectures of a parent project too, so that has to ask.
if(NOT DEFINED GEMMDISPATCH_CUDA AND PROJECT_IS_TOP_LEVEL)
  find_package(CUDAToolkit 13 QUIET)
  set(found ${CUDAToolkit_FOUND})
else()
  set(found OFF)
endif()
option(GEMMDISPATCH_CUDA "Build the CUDA back end (needs CUDA 13)" ${found})
if(NOT GEMMDISPATCH_CUDA)
  return()
endif()

find_package(CUDAToolkit 13 REQUIRED)
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
enable_language(CUDA)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_STANDARD 20)
# CMake learnt these only in 3.25.2.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)

if(NOT GEMMDISPATCH_CUDA_ARCHITECTURES)
  # The cards in this machine, or else Hopper.
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE cards ERROR_QUIET)
  string(REGEX MATCHALL "(8|9|[1-9][0-9])\\.[0-9]" cards "${cards}")
  string(REPLACE "." "" cards "${cards}")
  list(REMOVE_DUPLICATES cards)
  list(SORT cards COMPARE NATURAL)
  if(NOT cards)
    set(cards 90)
  endif()
  set(GEMMDISPATCH_CUDA_ARCHITECTURES ${cards} CACHE STRING "Compute capabilities to build for, oldest first")
endif()
