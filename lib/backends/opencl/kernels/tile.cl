// Native, ReshapedOnlyRHS, Reshaped and SplitK: a work-item computes M0 x N0 elements of C, and advances
// through K in steps of K0. The strategies differ only in the views that they pass. The host also sets:
//   A_ALONG_K, B_ALONG_K  the operand's contiguous lines run along K
//   A_PACKED              A has M0 rows even in its last block
//   A_VECTORS             A is read a line at a time. A CPU would rather broadcast each element from memory.
//   B_NARROW              B is not packed, and has fewer than N0 columns
//   B_IMAGE               B is an image, four elements to a pixel

#define VECTORS (N0 / W)
#define A_X_STRIDE (A_ALONG_K ? (INDEX)args.a.x_stride : 1)
#define A_K_STRIDE (A_ALONG_K ? 1 : (INDEX)args.a.k_stride)
#define B_X_STRIDE (B_ALONG_K ? (INDEX)args.b.x_stride : 1)
#define B_K_STRIDE (B_ALONG_K ? 1 : (INDEX)args.b.k_stride)

// LOAD_B reads `width` elements, `offset` past the cursor `b`.
#if B_IMAGE
#define PIXEL(offset) read_imagef(b_memory, (int2)((int)(b + (offset)) >> 2, b_row))
#define PIXELS_1(offset) component(PIXEL(offset), b + (offset))
#define PIXELS_4(offset) PIXEL(offset)
#define PIXELS_8(offset) (float8)(PIXEL(offset), PIXEL((offset) + 4))
#define PIXELS_16(offset) (float16)(PIXELS_8(offset), PIXELS_8((offset) + 8))
#define LOAD_B(width, offset) JOIN(PIXELS_, width)(offset)
INLINE float component(float4 pixel, int i) {
  const float2 pair = i & 2 ? pixel.hi : pixel.lo;
  return i & 1 ? pair.y : pair.x;
}
#else
#define LOAD_B(width, offset) LOAD(SUM, B_TYPE, width, b + (offset))
#endif

// Rows and columns past the edge repeat the last one, and their sums are never stored.
#define A_ROW(i) ((A_PACKED ? (i) : min((i), last_row)) * A_X_STRIDE)
#define B_COLUMN(j) ((B_NARROW ? min((j), last_column) : (j)) * B_X_STRIDE)

// Adds one value of k, given an expression for the element of A in row `i`, and a statement that sets
// `right` to vector `v` of B.
#define ADD_OUTER_PRODUCT(a_element, read_b_vector)                  \
  {                                                                  \
    Sums b_row_vectors[VECTORS];                                     \
    EACH(v, VECTORS) {                                               \
      LANES(SUM, W) right;                                           \
      read_b_vector;                                                 \
      b_row_vectors[v] = right.all;                                  \
    }                                                                \
    EACH(i, M0) {                                                    \
      const SUM left = a_element;                                    \
      EACH(v, VECTORS) tile[i * VECTORS + v] += left * b_row_vectors[v]; \
    }                                                                \
  }

// These read depth `d` of the block under the cursors, whatever the layout.
#define A_ELEMENT LOAD(SUM, A_TYPE, 1, a + d * A_K_STRIDE + A_ROW(i))
#if B_ALONG_K || B_NARROW
#define READ_B_VECTOR EACH(l, W) right.lane[l] = LOAD_B(1, d * B_K_STRIDE + B_COLUMN(v * W + l))
#else
#define READ_B_VECTOR right.all = LOAD_B(W, d * B_K_STRIDE + v * W)
#endif

KERNEL void tile(PARAMETERS) {
  const Place place = find_place(args.grid);
  const int row = (place.group_m * get_local_size(1) + get_local_id(1)) * M0;
  const int own_column = (place.group_n * get_local_size(0) + get_local_id(0)) * N0;
  if (row >= args.grid.m || own_column >= args.grid.n || place.layer >= args.grid.layers) return;
  // A tile that would cross the edge of an unpacked B moves back, so that it still reads whole vectors.
  const int column = args.b.packed || B_NARROW ? own_column : min(own_column, args.grid.n - N0);
  const int last_row = args.grid.m - 1 - row;
  const int last_column = args.grid.n - 1 - column;

  const int first_block = place.k_begin / K0;
  global const StoredA* a = OPERAND(const StoredA, a) + place.item * args.a.item_stride +
                            x_offset(args.a, row) + first_block * args.a.block_stride;
  const long b_start =
      place.item * args.b.item_stride + x_offset(args.b, column) + first_block * args.b.block_stride;
#if B_IMAGE
  const int b_row = b_start / args.b.group_stride;
  int b = b_start % args.b.group_stride;
#else
  global const StoredB* b = OPERAND(const StoredB, b) + b_start;
#endif

  Sums tile[M0 * VECTORS];
  EACH(index, M0 * VECTORS) tile[index] = 0;

  int left_of_k = place.k_end - place.k_begin;
  _Pragma("unroll 1") for (; left_of_k >= K0; left_of_k -= K0) {
#if A_VECTORS && A_ALONG_K
    LANES(SUM, K0) a_lines[M0];
    EACH(i, M0) a_lines[i].all = LOAD(SUM, A_TYPE, K0, a + A_ROW(i));
#define A_IN_BLOCK a_lines[i].lane[d]
#elif A_VECTORS
    LANES(SUM, M0) a_lines[K0];
    EACH(d, K0) a_lines[d].all = LOAD(SUM, A_TYPE, M0, a + d * A_K_STRIDE);
#define A_IN_BLOCK a_lines[d].lane[i]
#else
#define A_IN_BLOCK A_ELEMENT
#endif

#if B_ALONG_K
    LANES(SUM, K0) b_lines[N0];
    EACH(j, N0) b_lines[j].all = LOAD_B(K0, B_COLUMN(j));
    EACH(d, K0) ADD_OUTER_PRODUCT(A_IN_BLOCK, EACH(l, W) right.lane[l] = b_lines[v * W + l].lane[d])
#else
    EACH(d, K0) ADD_OUTER_PRODUCT(A_IN_BLOCK, READ_B_VECTOR)
#endif
    a += (INDEX)args.a.block_stride;
    b += (INDEX)args.b.block_stride;
  }
#if K0 > 1
  _Pragma("unroll 1") for (int d = 0; d < left_of_k; ++d) ADD_OUTER_PRODUCT(A_ELEMENT, READ_B_VECTOR)
#endif

  const Output out = OUTPUT(place.layer);
  FOR_TILE(tile, M0 * VECTORS, {
    const int i = index / VECTORS;
    const int start = column + index % VECTORS * W;
    if (i <= last_row && start + W > own_column && start < args.grid.n) {
      store_sums(out, sums, row + i, start, own_column - start, args.grid.n - start);
    }
  })
}
