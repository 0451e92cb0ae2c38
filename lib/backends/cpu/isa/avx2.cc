#include "backends/cpu/isa/avx2.h"

#include "backends/cpu/kernels/table.h"

constinit const gd::cpu::KernelTable gd::cpu::kAvx2Kernels =
    kernel_table<Folded<Floating<float>, 2>, Floating<float, float, 4>, Folded<Floating<float>, 4>,
                 Folded<Floating<double>, 2>>();
