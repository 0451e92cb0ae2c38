gd_test(core_test SOURCES core_test.cc DEPS gd_core)
