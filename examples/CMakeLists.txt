add_executable(example_tuned_gemm tuned_gemm.cc)
target_link_libraries(example_tuned_gemm PRIVATE gemmdispatch)

add_executable(example_minimal minimal.c)
target_link_libraries(example_minimal PRIVATE gemmdispatch_static)

if(TARGET gemmdispatch_opencl)
  find_package(OpenCL REQUIRED)
  add_executable(example_opencl_gemm opencl_gemm.c)
  target_link_libraries(example_opencl_gemm PRIVATE gemmdispatch OpenCL::OpenCL)
  add_dependencies(example_opencl_gemm gemmdispatch_opencl)
endif()
