// What GEMM's and GEMV's arguments have in common.
#pragma once

#include <cstdint>

#include "gemmdispatch/gemmdispatch.h"

namespace gd::blas {

enum class Transpose { kNo, kYes, kInvalid };

inline Transpose fortran_transpose(char letter) {
  const int lower = letter | ' ';
  return lower == 'n' ? Transpose::kNo : lower == 't' || lower == 'c' ? Transpose::kYes : Transpose::kInvalid;
}

inline const char* fortran_letter(Transpose transpose) { return transpose == Transpose::kNo ? "N" : "T"; }

enum : int { kRowMajor = 101, kColumnMajor, kNoTrans = 111, kTrans, kConjTrans, kConjNoTrans };

inline Transpose cblas_transpose(int code) {
  if (code == kNoTrans || code == kConjNoTrans) return Transpose::kNo;
  return code == kTrans || code == kConjTrans ? Transpose::kYes : Transpose::kInvalid;
}

inline bool is_layout(int code) { return code == kRowMajor || code == kColumnMajor; }

// Positions are Fortran's, and netlib's CBLAS adds 1 for the layout, which so has 0.
inline constexpr int kLayoutPosition = 0;
inline constexpr int kValid = -1;

struct Views {
  gd_matrix a, b, c;
};

inline gd_matrix view(const void* data, gd_dtype type, int64_t rows, int64_t columns, int64_t row_stride,
                      int64_t column_stride) {
  return {sizeof(gd_matrix), type, rows, columns, row_stride, column_stride, 1, 0, 0, data};
}

}  // namespace gd::blas
