gd_embed(workloads ${PROJECT_SOURCE_DIR}/db/workloads/*.csv)
file(CONFIGURE OUTPUT workloads.inc CONTENT "@workloads@\n" @ONLY)

gd_library(gd_tune
  SOURCES fresh_shapes.cc hints.cc inputs.cc ranges.cc reference.cc rematch.cc search.cc shard.cc
          shipped_workloads.cc supervisor.cc timing.cc trial.cc workload.cc
  DEPS gd_core gd_store)
target_include_directories(gd_tune PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
