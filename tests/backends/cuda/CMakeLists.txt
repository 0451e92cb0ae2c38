# The kernels built for the host. The emulator's folder comes first, so that its instructions are the ones found.
add_library(gd_cuda_emulator OBJECT emulator/engine.cc emulator/kernels.cc emulator/threads.cc)
target_link_libraries(gd_cuda_emulator PUBLIC gd_cuda_lt)
target_include_directories(gd_cuda_emulator BEFORE PRIVATE emulator ${PROJECT_SOURCE_DIR}/tests)
# A misaligned access faults on a card, so here it traps too.
set_source_files_properties(emulator/kernels.cc PROPERTIES COMPILE_OPTIONS
  "-O1;-fno-strict-aliasing;-fsanitize=alignment;-fsanitize-undefined-trap-on-error;-Wno-unknown-pragmas")

gd_test(cuda_host_test SOURCES emulated_test.cc planning_test.cc directed_cases.cc
  DEPS gd_cuda_emulator gd_dispatch gd_test_support)
target_include_directories(cuda_host_test PRIVATE ${PROJECT_SOURCE_DIR}/tools)
gd_test(cuda_card_test SOURCES card_test.cc directed_cases.cc
  DEPS gemmdispatch gd_dispatch gd_test_support CUDA::cudart_static)
add_dependencies(cuda_card_test gemmdispatch_cuda)
add_test(NAME cuda_bundle_test
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/bundle_test.sh ${PROJECT_SOURCE_DIR}/tools/bundle ${PROJECT_BINARY_DIR})

# The fitting script builds this for itself. Here it is only kept compiling, and linted.
add_library(gd_cuda_model OBJECT ${PROJECT_SOURCE_DIR}/tools/cuda-model/model.cc)
target_link_libraries(gd_cuda_model PRIVATE gd_cuda_lt)
