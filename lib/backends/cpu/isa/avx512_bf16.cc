// bf16 by AVX-512's dot-product instruction, which takes subnormal numbers for zero.
#include "backends/cpu/isa/avx512.h"
#include "backends/cpu/kernels/kernel_set.h"

namespace gd::cpu {
namespace {

struct Bf16Dot : Arithmetic<BF16, BF16, float, 2> {
  static GD_INLINE Sum multiply_add(Sum a, Sum b, Sum sum) {
    return _mm512_dpbf16_ps(sum, as<__m512bh>(a), as<__m512bh>(b));
  }
};

constexpr KernelSet kSets[] = {kernel_set<Bf16Dot, Form::kOuter>(), kernel_set<Bf16Dot, Form::kDot>(),
                               kernel_set<Folded<Bf16Dot, 2>, Form::kOuter>(),
                               kernel_set<Folded<Bf16Dot, 4>, Form::kOuter>()};

}  // namespace

constinit const std::span<const KernelSet> kAvx512Bf16Sets = kSets;

}  // namespace gd::cpu
