add_library(gemmdispatch_blas SHARED
  batch.cc exports.cc gemv.cc host.cc loaded.cc plain_loop.cc runtime.cc tally.cc threads.cc)
target_include_directories(gemmdispatch_blas PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/lib)
# It is preloaded into programs that bring their own C++ runtime, SQLite or Abseil, and into every shell that
# they start. So it needs the C library alone, and opens libgemmdispatch at the first call.
target_compile_options(gemmdispatch_blas PRIVATE -fno-exceptions -fno-rtti -ftls-model=initial-exec)
target_compile_definitions(gemmdispatch_blas PRIVATE GD_RUNTIME_FILE="$<TARGET_SONAME_FILE_NAME:gemmdispatch>")
target_link_libraries(gemmdispatch_blas PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(gemmdispatch_blas PRIVATE LINKER:--as-needed LINKER:--no-undefined LINKER:-z,nodelete)
gd_run_path(gemmdispatch_blas $ORIGIN)
add_dependencies(gemmdispatch_blas gemmdispatch)
gd_public(gemmdispatch_blas blas)
