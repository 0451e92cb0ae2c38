if(NOT TARGET gd_dispatch)
  return()
endif()

add_library(gd_test_command STATIC run_command.cc)
target_include_directories(gd_test_command PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(gd_test_command PUBLIC GTest::gtest)
target_compile_options(gd_test_command PRIVATE -O0)
target_compile_definitions(gd_test_command PRIVATE
  GD_BINARY_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" GD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(gd_test_command gemmdb)

find_package(nlohmann_json REQUIRED)
gd_test(gemmdb_test
  SOURCES import_test.cc query_test.cc report_test.cc
  DEPS gd_dispatch gd_test_command nlohmann_json::nlohmann_json)
