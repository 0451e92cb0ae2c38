set(portable_kernels kernels/dot.cu kernels/finish.cu kernels/repack.cu kernels/split_k.cu kernels/staged.cu)

# Planning, which needs no driver. It is linked with the kernels below, and in the tests with a host build.
gd_library(gd_cuda_planning
  SOURCES call.cc checked_plan.cc hardware.cc method.cc method_engine.cc
          strategies/dot.cc strategies/epilogue_only.cc strategies/finisher.cc strategies/padded.cc
          strategies/padded_plan.cc strategies/padding.cc strategies/split_k.cc strategies/staged.cc
          strategies/strategies.cc strategies/warpgroup.cc strategies/warpgroup_estimate.cc
  DEPS gd_core)
target_include_directories(gd_cuda_planning SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})

gd_library(gd_cuda_lt
  SOURCES lt/algorithm.cc lt/descriptors.cc lt/estimate.cc lt/lt_method.cc lt/lt_plan.cc
  DEPS gd_cuda_planning CUDA::cublasLt CUDA::cudart_static)

add_library(gemmdispatch_cuda MODULE
  module.cc driver/card.cc driver/graph_stopwatch.cc driver/profiler.cc
  ${portable_kernels} kernels/warpgroup.cu)
target_link_libraries(gemmdispatch_cuda PRIVATE gd_cuda_lt ${CMAKE_DL_LIBS})
# Our copy of CUDA's runtime stays private, whatever version the application has.
target_link_options(gemmdispatch_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
set_target_properties(gemmdispatch_cuda PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(gemmdispatch_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xfatbin=-compress-all>")

# Machine code for each architecture, and PTX of the last for cards that come after it.
foreach(architecture IN LISTS GEMMDISPATCH_CUDA_ARCHITECTURES)
  list(APPEND targets -gencode=arch=compute_${architecture},code=sm_${architecture})
endforeach()
list(GET GEMMDISPATCH_CUDA_ARCHITECTURES -1 newest)
list(APPEND targets -gencode=arch=compute_${newest},code=compute_${newest})
set_source_files_properties(${portable_kernels} PROPERTIES COMPILE_OPTIONS "${targets}")
set_source_files_properties(kernels/warpgroup.cu PROPERTIES COMPILE_OPTIONS -gencode=arch=compute_90a,code=sm_90a)
set_target_properties(gemmdispatch_cuda PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
