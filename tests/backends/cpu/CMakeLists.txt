gd_test(cpu_test
  SOURCES cores_test.cc engine_test.cc kernels_test.cc weights_test.cc workers_test.cc ../../support/allocations.cc
  DEPS gd_cpu gd_test_support)

add_test(NAME cpu_kernels_are_private
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols ${CMAKE_NM} "$<FILTER:$<TARGET_OBJECTS:gd_cpu>,INCLUDE,/isa/>"
  COMMAND_EXPAND_LISTS)
