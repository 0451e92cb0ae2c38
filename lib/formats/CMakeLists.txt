gd_require(nlohmann_json)
gd_require(RapidJSON)
gd_require(simdjson)
gd_require(ZLIB)

gd_library(gd_formats
  SOURCES arm_config.cc arm_export.cc arm_result.cc import.cc input_file.cc
          trace.cc trace_events.cc trace_gemm.cc
  DEPS gd_report gd_store)
target_link_libraries(gd_formats PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson ZLIB::ZLIB)
target_include_directories(gd_formats SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIRS} ${RapidJSON_INCLUDE_DIRS})
