add_library(gemmbench_cuda MODULE peers.cc)
target_include_directories(gemmbench_cuda PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(gemmbench_cuda PRIVATE gd_cuda_lt CUDA::cublas)
target_link_options(gemmbench_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
