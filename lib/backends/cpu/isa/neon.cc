#include "backends/cpu/isa/neon.h"

#include "backends/cpu/kernels/table.h"

constinit const gd::cpu::KernelTable gd::cpu::kNeonKernels = kernel_table<>();
