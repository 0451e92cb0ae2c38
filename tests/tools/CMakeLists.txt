add_library(gd_test_command STATIC run_command.cc)
target_include_directories(gd_test_command PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(gd_test_command PUBLIC GTest::gtest)
target_compile_options(gd_test_command PRIVATE -O0)
target_compile_definitions(gd_test_command PRIVATE
  GD_BINARY_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" GD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(gd_test_command gemmdb)

gd_require(nlohmann_json)
gd_test(gemmdb_test
  SOURCES analysis_test.cc campaign_test.cc
          deploy_test.cc formats_test.cc import_test.cc query_test.cc report_test.cc tune_test.cc
  DEPS gd_dispatch gd_tune gd_test_command nlohmann_json::nlohmann_json)

add_library(gd_fake_blas MODULE fake_blas.c)
set_target_properties(gd_fake_blas PROPERTIES
  OUTPUT_NAME openblas SUFFIX .so.0 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/peers/openblas/lib)
set_source_files_properties(tune_test.cc PROPERTIES
  COMPILE_DEFINITIONS GD_FAKE_PEERS="${CMAKE_CURRENT_BINARY_DIR}/peers")
add_dependencies(gemmdb_test gd_fake_blas gemmbench)

add_test(NAME slurm_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-slurm
  ${CMAKE_CURRENT_SOURCE_DIR}/slurm_test.sh $<TARGET_FILE:gemmdb>)
set_tests_properties(slurm_test PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 180)
