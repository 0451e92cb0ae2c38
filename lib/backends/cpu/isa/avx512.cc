#include "backends/cpu/isa/avx512.h"

#include "backends/cpu/kernels/table.h"

constinit const gd::cpu::KernelTable gd::cpu::kAvx512Kernels =
    kernel_table<Folded<Floating<float>, 2>, Floating<float, float, 8>, Floating<float, float, 4>,
                 Folded<Floating<float>, 4>, Floating<double, double, 4>, Folded<Floating<double>, 2>>();
