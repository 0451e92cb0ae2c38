gd_test(conformance_test SOURCES conformance_test.cc DEPS gd_dispatch gd_test_support)
