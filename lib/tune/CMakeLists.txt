gd_library(gd_tune
  SOURCES inputs.cc reference.cc timing.cc trial.cc
  DEPS gd_core)
