# Optimised, unlike the tests themselves: the references are most of the conformance suite's time.
gd_library(gd_test_support
  SOURCES cases.cc conformance.cc exact.cc loop_engine.cc not_finite.cc region.cc rig.cc
  DEPS gd_tune)
target_include_directories(gd_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
