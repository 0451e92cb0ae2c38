gd_require(SQLiteCpp)
gd_require(ZLIB)

# These call the shared library. gd_dispatch only gives them a way to write databases.
gd_test(process_test SOURCES default_database_test.cc memory_test.cc threads_test.cc ../support/allocations.cc
  DEPS gemmdispatch gd_dispatch gd_test_support SQLiteCpp)

add_executable(loading_test loading_test.c)
add_dependencies(loading_test gemmdispatch)
target_include_directories(loading_test PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(loading_test PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_test(NAME loading_test COMMAND loading_test $<TARGET_FILE:gemmdispatch>)
set_tests_properties(loading_test PROPERTIES
  ENVIRONMENT "GEMMDISPATCH_THREADS=3;GEMMDISPATCH_DB=;XDG_DATA_HOME=${CMAKE_CURRENT_BINARY_DIR}")

add_library(gd_faulty_disk MODULE faulty_disk.c)
gd_test(hardship_test SOURCES limits_test.cc writers_test.cc DEPS gd_formats gd_test_command ZLIB::ZLIB)
set_source_files_properties(writers_test.cc PROPERTIES
  COMPILE_DEFINITIONS GD_FAULTY_DISK="$<TARGET_FILE:gd_faulty_disk>")
add_dependencies(hardship_test gd_faulty_disk)

add_executable(crowding crowding.cc)
target_link_libraries(crowding PRIVATE gemmdispatch gd_cpu)
