gd_require(nlohmann_json)
gd_require(simdjson)

gd_library(gd_formats
  SOURCES arm_config.cc arm_export.cc arm_result.cc import.cc
  DEPS gd_report gd_store)
target_link_libraries(gd_formats PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson)
