gd_test(blas_test SOURCES routines_test.cc run_test.cc DEPS gemmdispatch_blas gd_test_command ${CMAKE_DL_LIBS})
# The drop-in finds the test's xerbla, and the test finds the routines by name.
set_target_properties(blas_test PROPERTIES ENABLE_EXPORTS ON)
target_link_options(blas_test PRIVATE LINKER:--no-as-needed)
target_link_libraries(blas_test PRIVATE gemmdispatch)

add_library(gd_mock_blas SHARED mock_blas.c)
gd_test(small_shapes_test SOURCES small_shapes_test.cc DEPS gemmdispatch_blas gd_mock_blas)
target_link_options(small_shapes_test PRIVATE LINKER:--no-as-needed)
set_tests_properties(blas_test small_shapes_test
  PROPERTIES ENVIRONMENT "GEMMDISPATCH_DB=;XDG_DATA_HOME=${CMAKE_CURRENT_BINARY_DIR}")

find_package(OpenMP REQUIRED COMPONENTS C)
add_library(gd_blas_caller OBJECT caller.cc)
target_link_libraries(gd_blas_caller PUBLIC gemmdispatch gemmdispatch_blas Threads::Threads)
target_compile_options(gd_blas_caller PRIVATE -O0)
foreach(caller blas_caller blas_openmp_caller)
  add_executable(${caller} region.c)
  target_link_libraries(${caller} PRIVATE gd_blas_caller)
endforeach()
target_link_libraries(blas_openmp_caller PRIVATE OpenMP::OpenMP_C)
add_dependencies(blas_test blas_caller blas_openmp_caller example_blas)

add_test(NAME netlib_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/netlib_test.sh $<TARGET_FILE:gemmdb>)
set_tests_properties(netlib_test PROPERTIES SKIP_RETURN_CODE 77)
