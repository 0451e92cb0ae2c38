#include "blas/batch.h"

#include <optional>

namespace gd::blas {
namespace {

// In elements, if the matrices are evenly spaced, as those of one tensor are.
std::optional<int64_t> stride_of(const GemmKind& kind, const void* const* matrices, int64_t count) {
  const auto gap = [&](int64_t i) {
    return reinterpret_cast<intptr_t>(matrices[i]) - reinterpret_cast<intptr_t>(matrices[i - 1]);
  };
  for (int64_t i = 2; i < count; ++i) {
    if (gap(i) != gap(1)) return std::nullopt;
  }
  if (gap(1) % kind.output_bytes() != 0) return std::nullopt;
  return gap(1) / kind.output_bytes();
}

// False if the library does not take these strides: one is negative, or the results overlap.
bool try_at_once(Host& host, const GemmKind& kind, const Gemm& g, Views views, const BatchStrides& strides,
                 int64_t count) {
  views.a.batch = views.b.batch = views.c.batch = count;
  views.a.batch_stride = strides.a;
  views.b.batch_stride = strides.b;
  views.c.batch_stride = strides.c;
  return try_multiply(host.context(work_of(g) * count * kind.output_bytes()), g.alpha, views.a, views.b,
                      g.beta, views.c);
}

}  // namespace

void gemm_strided(Host& host, const GemmKind& kind, Gemm first, BatchStrides strides, int64_t count) {
  count_call(kGemm);
  if (count < 0) return host.refuse(kind.name, kCountPosition);
  if (!admit(host, kind, first) || count == 0) return;
  if (first.layout == kColumnMajor) std::swap(strides.a, strides.b);
  const Views views = views_of(kind, first);
  if (try_at_once(host, kind, first, views, strides, count)) return;

  gd_context* const context = host.context(work_of(first) * kind.output_bytes());
  for (int64_t i = 0; i < count; ++i) {
    const auto item = [&](gd_matrix matrix, int64_t stride) {
      matrix.data = static_cast<const char*>(matrix.data) + i * stride * kind.output_bytes();
      return matrix;
    };
    multiply(context, first.alpha, item(views.a, strides.a), item(views.b, strides.b), first.beta,
             item(views.c, strides.c));
  }
}

void gemm_group(Host& host, const GemmKind& kind, Gemm shape, const void* const* a, const void* const* b,
                void* const* c, int64_t count) {
  if (!admit(host, kind, shape) || count == 0) return;
  if (shape.layout == kColumnMajor) std::swap(a, b);
  Views views = views_of(kind, shape);
  const auto point_at = [&](int64_t i) {
    views.a.data = a[i];
    views.b.data = b[i];
    views.c.data = c[i];
  };

  // Any two matrices are evenly spaced, but a stride that changes from call to call would need a plan in
  // each.
  if (count > 2) {
    const auto of_a = stride_of(kind, a, count), of_b = stride_of(kind, b, count),
               of_c = stride_of(kind, c, count);
    point_at(0);
    if (of_a && of_b && of_c && try_at_once(host, kind, shape, views, {*of_a, *of_b, *of_c}, count)) return;
  }
  gd_context* const context = host.context(work_of(shape) * kind.output_bytes());
  for (int64_t i = 0; i < count; ++i) {
    point_at(i);
    multiply(context, shape.alpha, views.a, views.b, shape.beta, views.c);
  }
}

}  // namespace gd::blas
