if(NOT TARGET gemmdispatch)
  return()
endif()
add_executable(example_tuned_gemm tuned_gemm.cc)
target_link_libraries(example_tuned_gemm PRIVATE gemmdispatch)

add_executable(example_minimal minimal.c)
target_link_libraries(example_minimal PRIVATE gemmdispatch_static)
