if(NOT TARGET gd_opencl)
  return()
endif()

gd_test(opencl_test
  SOURCES addresses_test.cc kernel_test.cc planning_test.cc
  DEPS gd_opencl gd_formats gd_test_support ${CMAKE_DL_LIBS})
target_compile_definitions(opencl_test PRIVATE GD_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
set_tests_properties(opencl_test PROPERTIES ENVIRONMENT GTEST_FILTER=-*EveryKernel*)

# Oclgrind reports races and stray accesses, but leaves the exit code alone.
find_program(OCLGRIND oclgrind)
if(OCLGRIND)
  add_test(NAME opencl_oclgrind
    COMMAND ${OCLGRIND} --data-races --uniform-writes --check-api $<TARGET_FILE:opencl_test> --gtest_filter=*EveryKernel*)
  set_tests_properties(opencl_oclgrind PROPERTIES
    FAIL_REGULAR_EXPRESSION "data race;Invalid (read|write|memory);divergence;Unaligned;OpenCL runtime error;FATAL ERROR;SKIPPED")
endif()

add_library(gd_faulty_driver MODULE faulty_driver.c)
target_include_directories(gd_faulty_driver SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})
target_link_libraries(gd_faulty_driver PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(gd_faulty_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

gd_require(nlohmann_json)
gd_test(opencl_api_test
  SOURCES api_test.cc commands_test.cc
  DEPS gemmdispatch gd_opencl gd_test_command nlohmann_json::nlohmann_json)
target_compile_definitions(opencl_api_test PRIVATE GD_FAULTY_DRIVER="$<TARGET_FILE:gd_faulty_driver>")
add_dependencies(opencl_api_test gemmdispatch_opencl gd_faulty_driver gemmbench example_opencl_gemm)
# The commands share PoCL's own cache, though each has a home of its own.
set_tests_properties(opencl_api_test PROPERTIES ENVIRONMENT
  "GEMMDISPATCH_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache;POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache/pocl")
