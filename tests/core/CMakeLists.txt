gd_test(core_test SOURCES container_test.cc core_test.cc DEPS gd_core)
