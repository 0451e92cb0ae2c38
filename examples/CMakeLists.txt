add_executable(example_tuned_gemm tuned_gemm.cc)
target_link_libraries(example_tuned_gemm PRIVATE gemmdispatch)

add_executable(example_minimal minimal.c)
target_link_libraries(example_minimal PRIVATE gemmdispatch_static)

add_executable(example_blas blas.c)
target_link_libraries(example_blas PRIVATE gemmdispatch_blas)

add_executable(example_blas_race blas_race.cc)
target_link_libraries(example_blas_race PRIVATE gemmdispatch gemmdispatch_blas ${CMAKE_DL_LIBS})
target_link_options(example_blas_race PRIVATE LINKER:--no-as-needed)  # it finds the routines by name

if(TARGET gemmdispatch_opencl)
  find_package(OpenCL REQUIRED)
  add_executable(example_opencl_gemm opencl_gemm.c)
  target_link_libraries(example_opencl_gemm PRIVATE gemmdispatch OpenCL::OpenCL)
  add_dependencies(example_opencl_gemm gemmdispatch_opencl)
endif()
