gd_library(gd_fuzz_targets SOURCES c_interface.cc targets.cc DEPS gd_formats gemmdispatch_static)
target_include_directories(gd_fuzz_targets PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(gd_fuzz_targets PRIVATE -O0)

gd_test(fuzz_test SOURCES replay_test.cc DEPS gd_fuzz_targets)
target_compile_definitions(fuzz_test PRIVATE GD_FUZZ_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/inputs")

# `tools/test --fuzz` builds it, with Clang.
add_executable(fuzzer EXCLUDE_FROM_ALL libfuzzer.cc)
target_link_libraries(fuzzer PRIVATE gd_fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
