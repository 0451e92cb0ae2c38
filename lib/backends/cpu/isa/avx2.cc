#include "backends/cpu/isa/avx2.h"

#include "backends/cpu/kernels/table.h"

constinit const gd::cpu::KernelTable gd::cpu::kAvx2Kernels =
    kernel_table<FoldedF32, Floating<float, float, 4>>();
