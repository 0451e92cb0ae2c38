gd_library(gd_tune
  SOURCES fresh_shapes.cc hints.cc inputs.cc reference.cc search.cc supervisor.cc timing.cc trial.cc workload.cc
    rematch.cc
  DEPS gd_core gd_store)
