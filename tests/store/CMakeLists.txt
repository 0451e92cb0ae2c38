gd_require(SQLiteCpp)
gd_test(store_test SOURCES csv_test.cc database_test.cc database_file_test.cc merge_test.cc DEPS gd_store)
target_compile_definitions(store_test PRIVATE GD_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
