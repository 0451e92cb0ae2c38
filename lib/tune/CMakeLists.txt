gd_embed(workloads ${PROJECT_SOURCE_DIR}/db/workloads/*.csv)
file(CONFIGURE OUTPUT workloads.inc CONTENT "@workloads@\n" @ONLY)

gd_library(gd_tune
  SOURCES budget.cc campaign.cc config_table.cc explorer.cc field.cc fresh_shapes.cc gaussian_process.cc grid.cc
          hints.cc host.cc inputs.cc journal.cc ranges.cc reference.cc rematch.cc replay.cc result_log.cc search.cc
          shard.cc shipped_workloads.cc supervisor.cc timing.cc trial.cc tuner.cc workload.cc
  DEPS gd_core gd_dispatch gd_store)
# Nothing that these do is timed or repeated much, and optimising them would only lengthen the build.
set_source_files_properties(campaign.cc config_table.cc host.cc journal.cc result_log.cc shipped_workloads.cc tuner.cc
  PROPERTIES COMPILE_OPTIONS -O0)
target_include_directories(gd_tune PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
