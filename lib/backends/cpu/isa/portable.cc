#include "backends/cpu/isa/portable.h"

#include "backends/cpu/kernels/table.h"

constinit const gd::cpu::KernelTable gd::cpu::kPortableKernels = kernel_table<>();
