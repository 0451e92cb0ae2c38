gd_require(SQLiteCpp)
gd_require(ZLIB)

# These call the shared library. gd_dispatch only gives them a way to write databases.
gd_test(process_test SOURCES default_database_test.cc memory_test.cc threads_test.cc ../support/allocations.cc
  DEPS gemmdispatch gd_dispatch gd_test_support SQLiteCpp)

# host_test(NAME ARGUMENT...): a C program that opens our libraries by their paths.
function(host_test name)
  add_executable(${name} ${name}.c)
  add_dependencies(${name} gemmdispatch)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)
  add_test(NAME ${name} COMMAND ${name} ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
    "GEMMDISPATCH_THREADS=3;GEMMDISPATCH_DB=;XDG_DATA_HOME=${CMAKE_CURRENT_BINARY_DIR};ASAN_OPTIONS=detect_leaks=0")
endfunction()

host_test(loading_test $<TARGET_FILE:gemmdispatch>)

include(CheckLinkerFlag)
check_linker_flag(C -fsanitize=address GD_HAVE_ASAN)
if(GD_HAVE_ASAN)
  gd_modules(modules)
  list(FILTER modules INCLUDE REGEX ^gemmdispatch_)
  string(REPLACE gemmdispatch_ "" backends "${modules}")
  host_test(sanitized_host_test $<TARGET_FILE:gemmdispatch_blas> $<TARGET_FILE:gemmdispatch> ${backends})
  target_link_options(sanitized_host_test PRIVATE -fsanitize=address)
  add_dependencies(sanitized_host_test gemmdispatch_blas ${modules})
endif()

add_library(gd_faulty_disk MODULE faulty_disk.c)
gd_test(hardship_test SOURCES limits_test.cc writers_test.cc DEPS gd_formats gd_test_command ZLIB::ZLIB)
set_source_files_properties(writers_test.cc PROPERTIES
  COMPILE_DEFINITIONS GD_FAULTY_DISK="$<TARGET_FILE:gd_faulty_disk>")
add_dependencies(hardship_test gd_faulty_disk)

add_executable(crowding crowding.cc)
target_link_libraries(crowding PRIVATE gemmdispatch gd_cpu)
