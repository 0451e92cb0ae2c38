// 8-bit integers by AVX-512's dot-product instruction, which multiplies unsigned bytes by signed ones.
#include "backends/cpu/isa/avx512.h"
#include "backends/cpu/kernels/kernel_set.h"

namespace gd::cpu {
namespace {

using Sums = Vec<I32, 16>;
constexpr I32 kSignBits = 0x80808080;

GD_INLINE Sums dot_bytes(Sums unsigned_bytes, Sums signed_bytes, Sums sum) {
  // With the intrinsic, GCC copies each sum to another register and back on every step.
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(unsigned_bytes), "v"(signed_bytes));
  return sum;
}

struct UnsignedA : Arithmetic<uint8_t, int8_t, I32, 4> {
  static GD_INLINE Sum decode_b(BVector b, int /*phase*/) { return as<Sum>(b); }
  static GD_INLINE Sum multiply_add(Sum a, Sum b, Sum sum) { return dot_bytes(a, b, sum); }
};

// B + 128 is unsigned, and each row's sums start from -128 times the sum of that row of A to make up for it.
// Shifting B rather than A keeps one format of packed weights for both.
struct SignedA : Arithmetic<int8_t, int8_t, I32, 4> {
  static constexpr bool kRowHeader = true;

  static GD_INLINE Sum decode_b(BVector b, int /*phase*/) { return as<Sum>(b) ^ kSignBits; }
  static GD_INLINE Sum multiply_add(Sum a, Sum b, Sum sum) { return dot_bytes(b, a, sum); }
};

template <Packer Pack>
void pack_with_headers(const char* from, int64_t from_stride, int64_t lines, int64_t k, char* to,
                       int64_t to_stride) {
  Pack(from, from_stride, lines, k, to, to_stride);
  for (; lines > 0; --lines, to += to_stride) {
    Sums sum{};
    for (int64_t i = 0; i < k; i += sizeof sum) {
      sum = dot_bytes(broadcast<Sums>(kSignBits), load<Sums>(to + i), sum);
    }
    add_lanes<1>(&sum);
    store<I32>(to - sizeof(I32), -sum[0]);
  }
}

template <Form F>
constexpr KernelSet signed_set() {
  constexpr int kType = kTypeIndex<int8_t>;
  constexpr OperandFormat kPlain = row_format<int8_t>();
  KernelSet set = kernel_set<SignedA, F>();
  set.row_header = kVectorBytes;
  set.a.in_place = false;
  set.a.from_k_contiguous[kType] = pack_with_headers<kPlain.from_k_contiguous[kType]>;
  set.a.from_k_strided[kType] = pack_with_headers<kPlain.from_k_strided[kType]>;
  return set;
}

constexpr KernelSet kSets[] = {kernel_set<UnsignedA, Form::kOuter>(), kernel_set<UnsignedA, Form::kDot>(),
                               signed_set<Form::kOuter>(), signed_set<Form::kDot>()};

}  // namespace

constinit const std::span<const KernelSet> kAvx512VnniSets = kSets;

}  // namespace gd::cpu
