gd_require(CLI11)
gd_require(nlohmann_json)

foreach(device cpu gpu)
  set(file ${PROJECT_SOURCE_DIR}/db/workloads/${device}-suite.csv)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} ${device}_suite)
endforeach()
configure_file(suites.h.in generated/suites.h @ONLY)

# Nothing in these is timed, and optimising them would take most of the tool's build time.
set(untimed benchmark.cc cpu_arena.cc main.cc results.cc serve.cc worker.cc)
set_source_files_properties(${untimed} PROPERTIES COMPILE_OPTIONS -O0)

add_executable(gemmbench ${untimed} ../gemmdb/json.cc
  ceilings.cc device_arena.cc public_api.cc peers/cblas.cc peers/libxsmm.cc peers/onednn.cc)
target_include_directories(gemmbench SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(gemmbench PRIVATE
  gemmdispatch gd_dispatch gd_report gd_tune CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)
# A ceiling is measured at full speed in any build type.
set_source_files_properties(ceilings.cc PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")

add_subdirectory(opencl)
if(GEMMDISPATCH_CUDA)
  add_subdirectory(cuda)
endif()

add_executable(gemmbench_overhead overhead.cc)
target_link_libraries(gemmbench_overhead PRIVATE gemmdispatch gd_dispatch)
