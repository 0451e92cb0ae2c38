// OpenBLAS, BLIS and MKL, through the 32-bit CBLAS interface and MKL's extensions to it.

#include <cstdlib>

#include "batch_loop.h"
#include "core/arithmetic.h"
#include "peer.h"

namespace gd {
namespace {

constexpr int kRowMajor = 101;
constexpr int kPacked = 151;
constexpr int kMatrixB = 162;

template <typename Scalar>
absl::StatusOr<std::unique_ptr<Plan>> looped(const PeerCall& call, const char* name) {
  auto* const gemm = call.find<void(int, int, int, int, int, int, Scalar, const void*, int, const void*, int,
                                    Scalar, void*, int)>(name);
  if (gemm == nullptr) return no_routine();
  return batch_loop(call, [gemm, s = Int32Shape(call)](const Operands& operands) {
    return [&, gemm](const void* a, const void* b, void* c) {
      gemm(kRowMajor, s.op_a, s.op_b, s.m, s.n, s.k, operands.alpha, a, s.lda, b, s.ldb, operands.beta, c,
           s.ldc);
    };
  });
}

template <typename Scalar>
absl::StatusOr<std::unique_ptr<Plan>> strided(const PeerCall& call, const char* name) {
  auto* const gemm = call.find<void(int, int, int, int, int, int, Scalar, const void*, int, int, const void*,
                                    int, int, Scalar, void*, int, int, int)>(name);
  if (gemm == nullptr) return no_routine();
  return function_plan(
      [gemm, s = Int32Shape(call), step = call.strides, batch = call.problem.batch](const Operands& o) {
        gemm(kRowMajor, s.op_a, s.op_b, s.m, s.n, s.k, o.alpha, o.a, s.lda, step.batch_a, o.b, s.ldb,
             step.batch_b, o.beta, o.c, s.ldc, step.batch_c, batch);
        return absl::OkStatus();
      });
}

// The stem of MKL's routines for 16-bit inputs, whose output is f32; else null.
const char* widen_half(Problem& problem) {
  if (problem.a_type != problem.b_type || size_of(problem.a_type) != 2) return nullptr;
  problem.out_type = DType::kF32;
  return problem.a_type == DType::kF16 ? "cblas_gemm_f16f16f32" : "cblas_gemm_bf16bf16f32";
}

}  // namespace

absl::StatusOr<std::unique_ptr<Plan>> cblas_gemm(PeerCall& call) {
  if (all_types_are(call.problem, DType::kF32)) return looped<float>(call, "cblas_sgemm");
  if (all_types_are(call.problem, DType::kF64)) return looped<double>(call, "cblas_dgemm");
  const char* name = widen_half(call.problem);
  if (name == nullptr) return no_routine();
  return looped<float>(call, name);
}

absl::StatusOr<std::unique_ptr<Plan>> mkl_strided_batch(PeerCall& call) {
  const Problem& problem = call.problem;
  if (problem.batch == 1 || problem.broadcast_a || problem.broadcast_b) return no_routine();
  if (all_types_are(problem, DType::kF32)) return strided<float>(call, "cblas_sgemm_batch_strided");
  if (all_types_are(problem, DType::kF64)) return strided<double>(call, "cblas_dgemm_batch_strided");
  return no_routine();
}

absl::StatusOr<std::unique_ptr<Plan>> mkl_packed(PeerCall& call) {
  const bool single = all_types_are(call.problem, DType::kF32);
  const char* stem = single ? "cblas_sgemm" : widen_half(call.problem);
  if (stem == nullptr || !call.problem.packed || call.problem.batch > 1) return no_routine();
  const std::string name = stem;
  auto* const size = call.find<size_t(int, int, int, int)>((name + "_pack_get_size").c_str());
  void* const pack = call.find<void>((name + "_pack").c_str());
  void* const compute = call.find<void>((name + "_compute").c_str());
  if (size == nullptr || pack == nullptr || compute == nullptr) return no_routine();
  // f32 takes alpha when it packs, and the 16-bit types when they compute.
  using PackScaled = void(int, int, int, int, int, int, float, const void*, int, void*);
  using PackPlain = void(int, int, int, int, int, int, const void*, int, void*);
  using ComputePlain =
      void(int, int, int, int, int, int, const void*, int, const void*, int, float, void*, int);
  using ComputeScaled =
      void(int, int, int, int, int, int, float, const void*, int, const void*, int, float, void*, int);
  return function_plan([=, s = Int32Shape(call), weights = PackedWeights()](const Operands& o) mutable {
    std::shared_ptr<void>& b = weights[o.b];
    if (b == nullptr) {
      b.reset(std::aligned_alloc(4096, round_up(size(kMatrixB, s.m, s.n, s.k), 4096)), std::free);
      if (single) {
        reinterpret_cast<PackScaled*>(pack)(kRowMajor, kMatrixB, s.op_b, s.m, s.n, s.k, o.alpha, o.b, s.ldb,
                                            b.get());
      } else {
        reinterpret_cast<PackPlain*>(pack)(kRowMajor, kMatrixB, s.op_b, s.m, s.n, s.k, o.b, s.ldb, b.get());
      }
    }
    if (single) {
      reinterpret_cast<ComputePlain*>(compute)(kRowMajor, s.op_a, kPacked, s.m, s.n, s.k, o.a, s.lda, b.get(),
                                               s.ldb, o.beta, o.c, s.ldc);
    } else {
      reinterpret_cast<ComputeScaled*>(compute)(kRowMajor, s.op_a, kPacked, s.m, s.n, s.k, o.alpha, o.a,
                                                s.lda, b.get(), s.ldb, o.beta, o.c, s.ldc);
    }
    return absl::OkStatus();
  });
}

}  // namespace gd
