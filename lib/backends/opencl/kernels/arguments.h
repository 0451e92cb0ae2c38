// What the host tells a kernel. This file is compiled both as C++ and as OpenCL C.
#ifdef __OPENCL_VERSION__
// Not typedefs, which some drivers' own headers have too.
#define int32_t int
#define int64_t long
#else
#pragma once
#include <cstdint>
namespace gd::opencl {
#endif

// Where an operand's elements lie. Its axes are k and x, which is M for A and N for B. Strides count
// elements.
//
// A packed operand is cut into blocks of x0 by k0, and `group` neighbouring blocks share a packed row.
// All of ARM's layouts differ only in these numbers, so one compiled kernel reads any of them.
typedef struct {
  int64_t item_stride;
  int64_t x_stride;      // within a block
  int64_t k_stride;      // within a block
  int64_t block_stride;  // to the next k0 values of k
  int64_t slot_stride;   // to the next block of the group
  int64_t group_stride;  // to the next packed row
  int32_t x0;
  int32_t k0;
  int32_t group;
  int32_t packed;  // if so, the last block is whole, and may be read past the operand's edge
} View;

// How the work is shared out. A layer is one split of K of one item of the batch.
typedef struct {
  int32_t m;
  int32_t n;
  int32_t k;
  int32_t layers;
  int32_t splits;
  int32_t k_per_split;  // a multiple of k0
  int32_t groups_m;
  int32_t groups_n;
  int32_t rows_first;  // consecutive work-groups go down C, not across it
  int32_t unused;      // so that the size is the same under any compiler's alignment rules
} Grid;

// In bytes, from the start of each buffer.
typedef struct {
  int64_t a;
  int64_t b;
  int64_t c;
  int64_t bias;
  int64_t row_scale;
  int64_t column_scale;
} Offsets;

typedef struct {
  Offsets offsets;
  View a;
  View b;
  int64_t c_row_stride;
  int64_t c_layer_stride;
  Grid grid;
} Arguments;

#ifndef __OPENCL_VERSION__
}  // namespace gd::opencl
#endif
