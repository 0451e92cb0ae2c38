gd_test(conformance_test SOURCES conformance_test.cc soak_test.cc ../support/strict_scratch.cc
  DEPS gd_dispatch gd_test_support)
