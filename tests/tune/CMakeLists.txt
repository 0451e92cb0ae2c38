gd_test(tune_test
  SOURCES checks_test.cc
  DEPS gd_test_support)
