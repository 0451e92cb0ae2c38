gd_require(CLI11)
gd_require(nlohmann_json)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS examples.sh)
file(READ examples.sh examples)
file(CONFIGURE OUTPUT examples.inc CONTENT "R\"sh(@examples@)sh\"\n" @ONLY)

add_executable(gemmdb
  main.cc answer.cc command.cc contest.cc device_option.cc json.cc summary_options.cc tuner.cc
  replay.cc tune_options.cc tune_progress.cc tune_results.cc
  devices.cc export.cc import.cc profile.cc query.cc report.cc summary.cc sweep.cc tune.cc workload.cc
  diff.cc merge.cc slurm.cc verify.cc)
target_link_libraries(gemmdb PRIVATE
  gd_dispatch gd_formats gd_report gd_tune absl::cord absl::time CLI11::CLI11 nlohmann_json::nlohmann_json)
target_include_directories(gemmdb PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# These files only parse options and print. Optimising CLI11 and nlohmann-json would triple their build time.
target_compile_options(gemmdb PRIVATE -O0)
target_sources(gemmdb PRIVATE run.cc)
add_dependencies(gemmdb gemmdispatch_blas)
if(TARGET gemmdb_plot)
  add_dependencies(gemmdb gemmdb_plot)
endif()
