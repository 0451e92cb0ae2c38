gd_require(SQLiteCpp)

gd_test(choose_test SOURCES choose_test.cc DEPS gd_dispatch gd_test_support)
target_compile_definitions(choose_test PRIVATE GD_TABLES="${PROJECT_SOURCE_DIR}/db/tables")
# These call the shared library. gd_dispatch only gives them device memory and a way to write databases.
gd_test(api_test SOURCES context_test.cc gemm_test.cc DEPS gemmdispatch gd_dispatch SQLiteCpp)
gd_test(record_test SOURCES record_test.cc DEPS gemmdispatch gd_store)

# The archive, with nothing but the libraries that docs/api.md lists.
add_executable(static_link_test ${PROJECT_SOURCE_DIR}/examples/minimal.c)
add_dependencies(static_link_test gemmdispatch_static)
target_include_directories(static_link_test PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(static_link_test PRIVATE $<TARGET_FILE:gemmdispatch_static>
  absl::statusor absl::str_format -lSQLiteCpp -lsqlite3 -lstdc++ -lm)
add_test(NAME static_link_test COMMAND static_link_test)
set_tests_properties(static_link_test PROPERTIES PASS_REGULAR_EXPRESSION "^58 64\n139 154\n$")

add_test(NAME example_test COMMAND example_tuned_gemm)
set_tests_properties(static_link_test example_test PROPERTIES
  ENVIRONMENT "GEMMDISPATCH_DB=;GEMMDISPATCH_LOG=;XDG_DATA_HOME=${CMAKE_CURRENT_BINARY_DIR}")

add_test(NAME exports_test COMMAND ${CMAKE_NM} -D --defined-only -j $<TARGET_FILE:gemmdispatch>)
set_tests_properties(exports_test PROPERTIES PASS_REGULAR_EXPRESSION "^(gd_[a-z_]+\n)+$")
