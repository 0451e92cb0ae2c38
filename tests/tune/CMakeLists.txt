gd_test(tune_test
  SOURCES checks_test.cc search_test.cc workload_test.cc
  DEPS gd_test_support)
