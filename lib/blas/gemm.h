// GEMM, under the reference BLAS's rules. All of it is inlined into each exported name.
#pragma once

#include <utility>

#include "blas/arguments.h"
#include "blas/host.h"
#include "blas/planned_shapes.h"
#include "blas/runtime.h"
#include "blas/tally.h"

namespace gd::blas {

struct GemmKind {
  const char* name;
  gd_dtype input, output;

  constexpr int64_t output_bytes() const { return output == GD_F64 ? sizeof(double) : sizeof(float); }
};

inline constexpr GemmKind kSgemm{"SGEMM ", GD_F32, GD_F32};
inline constexpr GemmKind kDgemm{"DGEMM ", GD_F64, GD_F64};
inline constexpr GemmKind kSbgemm{"SBGEMM ", GD_BF16, GD_F32};
inline constexpr GemmKind kShgemm{"SHGEMM ", GD_F16, GD_F32};

struct Gemm {
  struct Factor {
    Transpose transpose;
    const void* data;
    int64_t ld;
  };

  int layout;
  int64_t m, n, k;
  double alpha;
  Factor a, b;
  double beta;
  void* c;
  int64_t ldc;
};

// Checks a call, and makes it row-major: a column-major product is the same with its factors swapped. Returns
// false if there is nothing to compute.
[[gnu::always_inline]] inline bool admit(const Host& host, const GemmKind& kind, Gemm& g) {
  // Netlib numbers the sizes as they stand in the column-major call, so our A is its B. An empty matrix may
  // have a leading dimension of 0, as in OpenBLAS.
  const auto fault = [&]() __attribute__((always_inline)) {
    if (!is_layout(g.layout)) return kLayoutPosition;
    if (g.a.transpose == Transpose::kInvalid) return 1;
    if (g.b.transpose == Transpose::kInvalid) return 2;
    if (g.layout == kColumnMajor) {
      std::swap(g.m, g.n);
      std::swap(g.a, g.b);
    }
    if (g.n < 0) return 3;
    if (g.m < 0) return 4;
    if (g.k < 0) return 5;
    if (g.b.ld < (g.b.transpose == Transpose::kNo ? g.n : g.k)) return 8;
    if (g.a.ld < (g.a.transpose == Transpose::kNo ? g.k : g.m)) return 10;
    return g.ldc < g.n ? 13 : kValid;
  }
  ();
  if (fault != kValid) [[unlikely]] {
    host.refuse(kind.name, fault);
    return false;
  }
  return g.m > 0 && g.n > 0 && ((g.k > 0 && g.alpha != 0) || g.beta != 1);
}

// Of an admitted call.
[[gnu::always_inline]] inline Views views_of(const GemmKind& kind, const Gemm& g) {
  const auto factor = [&](const Gemm::Factor& f, int64_t rows, int64_t columns) {
    const bool plain = f.transpose == Transpose::kNo;
    return view(f.data, kind.input, rows, columns, plain ? f.ld : 1, plain ? 1 : f.ld);
  };
  return {factor(g.a, g.m, g.k), factor(g.b, g.k, g.n), view(g.c, kind.output, g.m, g.n, g.ldc, 1)};
}

inline uint64_t work_of(const Gemm& g) { return static_cast<uint64_t>(g.m) * g.n * (g.k + 1); }

// Of an admitted call.
[[gnu::always_inline]] inline PlannedShapes::Room room_of(const Gemm& g) {
  const bool whole = g.ldc == g.n && g.a.ld == (g.a.transpose == Transpose::kNo ? g.k : g.m) &&
                     g.b.ld == (g.b.transpose == Transpose::kNo ? g.n : g.k);
  return whole ? PlannedShapes::kWholeMatrices : PlannedShapes::kBlocksAndVectors;
}

// Hands an admitted call to the host's BLAS, if it has one.
template <typename Real>
[[gnu::always_inline]] inline bool leave_to_host(Host& host, const Gemm g) {
  const Real alpha = g.alpha, beta = g.beta;
  return host.leave(&HostRoutines<Real>::gemm, fortran_letter(g.b.transpose), fortran_letter(g.a.transpose),
                    &g.n, &g.m, &g.k, &alpha, g.b.data, &g.b.ld, g.a.data, &g.a.ld, &beta, g.c, &g.ldc, 1, 1);
}

[[gnu::always_inline]] inline void gemm(Host& host, const GemmKind& kind, Gemm g) {
  if (!admit(host, kind, g)) return count_call(kGemm);
  if (kind.input == kind.output && g.k > 0 && g.alpha != 0 &&
      !PlannedShapes::wants(room_of(g), g.m, g.n, g.k, work_of(g))) [[unlikely]] {
    if (kind.output == GD_F64 ? leave_to_host<double>(host, g) : leave_to_host<float>(host, g)) return;
  }
  count_call(kGemm);
  const Views views = views_of(kind, g);
  multiply(host.context(work_of(g) * kind.output_bytes()), g.alpha, views.a, views.b, g.beta, views.c);
}

}  // namespace gd::blas
