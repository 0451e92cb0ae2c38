# Each file in isa/ compiles the kernels with its own instructions; machine.cc chooses among them at run time.
function(gd_cpu_kernels name)
  target_sources(gd_cpu PRIVATE isa/${name}.cc)
  # The loops that should be unrolled say so, and -O3 would only slow the build.
  set_source_files_properties(isa/${name}.cc PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast;-Wno-psabi;${ARGN}")
endfunction()

gd_library(gd_cpu
  SOURCES backend.cc block_sizes.cc blocked_plan.cc blocking.cc caches.cc cores.cc cost.cc machine.cc probe.cc
          product.cc resident_plan.cc schedule.cc scratch.cc search_space.cc shuffle_plan.cc tiling.cc tiny_plan.cc
          weights.cc workers.cc
  DEPS gd_core Threads::Threads)
# The pool's threads outlive dlclose, so their code must stay mapped.
target_link_options(gd_cpu INTERFACE LINKER:-z,nodelete)

gd_cpu_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c -mtune=haswell)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mbmi2)
  gd_cpu_kernels(avx2 ${avx2})
  gd_cpu_kernels(avx512 ${avx512})
  gd_cpu_kernels(avx512_vnni ${avx512} -mavx512vnni)
  gd_cpu_kernels(avx512_bf16 ${avx512} -mavx512bf16)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  gd_cpu_kernels(neon)
endif()
