find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(gemmdb main.cc command.cc json.cc)
target_link_libraries(gemmdb PRIVATE gd_report gd_store absl::cord CLI11::CLI11 nlohmann_json::nlohmann_json)
# Optimising CLI11 would take longer than building the rest of the tool.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)
