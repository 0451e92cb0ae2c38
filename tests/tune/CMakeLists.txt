gd_test(tune_test
  SOURCES checks_test.cc search_test.cc workload_test.cc
  DEPS gd_test_support)
target_compile_definitions(tune_test PRIVATE GD_WORKLOADS="${PROJECT_SOURCE_DIR}/db/workloads")
