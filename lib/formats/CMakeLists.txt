gd_require(nlohmann_json)
gd_require(RapidJSON)
gd_require(simdjson)
gd_require(ZLIB)

gd_library(gd_formats
  SOURCES arm_config.cc arm_export.cc arm_result.cc calls.cc clblast.cc config_list.cc format.cc import.cc input_file.cc
          json_value.cc kernel_tuner.cc library_logs.cc nsight.cc parameter_table.cc saved_sweep.cc trace.cc
          trace_events.cc trace_gemm.cc trace_timeline.cc tunableop.cc winners.cc workload_file.cc
  DEPS gd_report gd_store gd_tune)
target_link_libraries(gd_formats PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson ZLIB::ZLIB)
target_include_directories(gd_formats SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIRS} ${RapidJSON_INCLUDE_DIRS})
# These read a few thousand rows at most, so optimising them would only lengthen the build.
set_source_files_properties(clblast.cc nsight.cc parameter_table.cc saved_sweep.cc tunableop.cc
  PROPERTIES COMPILE_OPTIONS -O0)
