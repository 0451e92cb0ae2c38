gd_test(tune_test
  SOURCES campaign_test.cc checks_test.cc explorer_test.cc search_test.cc workload_test.cc
  DEPS gd_test_support)
target_compile_definitions(tune_test PRIVATE GD_SAMPLES="${PROJECT_SOURCE_DIR}/../shared/data")
