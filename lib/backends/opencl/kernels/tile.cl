// Native, ReshapedOnlyRHS, Reshaped and SplitK: a work-item computes M0 x N0 elements of C, and advances
// through K in steps of K0. The strategies differ only in the views that they pass. The host also sets:
//   A_ALONG_K, B_ALONG_K  the operand's contiguous lines run along K
//   A_PACKED              A has M0 rows even in its last block
//   A_VECTORS             A is read a line at a time. A CPU would rather broadcast each element from memory.
//   B_NARROW              B is not packed, and has fewer than N0 columns
//   B_IMAGE               B is an image, four elements to a pixel
//   WG_Z                  if it is defined, so many work-items share each tile, and take turns at K's steps

#ifdef WG_Z
#define TURNS WG_Z
#define TURN (int)get_local_id(2)
#else
#define TURNS 1
#define TURN 0
#endif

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
#define LOAD_B(aligned, width, offset) JOIN(PIXELS_, width)(offset)
#define B_IS_ALIGNED true
INLINE float component(float4 pixel, int i) {
  const float2 pair = i & 2 ? pixel.hi : pixel.lo;
  return i & 1 ? pair.y : pair.x;
}
#else
#define LOAD_B(aligned, width, offset) LOAD_SUMS(aligned, B_TYPE, width, b + (offset))
#define B_IS_ALIGNED (B_ALONG_K ? IS_ALIGNED(K0, b, B_X_STRIDE) : B_NARROW || IS_ALIGNED(W, b, B_K_STRIDE))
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
#define READ_B_VECTOR(aligned) EACH(l, W) right.lane[l] = LOAD_B(false, 1, d * B_K_STRIDE + B_COLUMN(v * W + l))
#else
#define READ_B_VECTOR(aligned) right.all = LOAD_B(aligned, W, d * B_K_STRIDE + v * W)
#endif

// These read a whole block, a line at a time where they can.
#if A_VECTORS && A_ALONG_K
#define A_IS_ALIGNED IS_ALIGNED(K0, a, A_PACKED || last_row > 0 ? A_X_STRIDE : 0)
#define READ_A_BLOCK(aligned)  \
  LANES(SUM, K0) a_lines[M0];  \
  EACH(i, M0) a_lines[i].all = LOAD_SUMS(aligned, A_TYPE, K0, a + A_ROW(i))
#define A_IN_BLOCK a_lines[i].lane[d]
#elif A_VECTORS
#define A_IS_ALIGNED IS_ALIGNED(M0, a, A_K_STRIDE)
#define READ_A_BLOCK(aligned)  \
  LANES(SUM, M0) a_lines[K0];  \
  EACH(d, K0) a_lines[d].all = LOAD_SUMS(aligned, A_TYPE, M0, a + d * A_K_STRIDE)
#define A_IN_BLOCK a_lines[d].lane[i]
#else
#define A_IS_ALIGNED true
#define READ_A_BLOCK(aligned)
#define A_IN_BLOCK A_ELEMENT
#endif

#if B_ALONG_K
#define ADD_BLOCK(aligned)                                        \
  LANES(SUM, K0) b_lines[N0];                                     \
  EACH(j, N0) b_lines[j].all = LOAD_B(aligned, K0, B_COLUMN(j));  \
  EACH(d, K0) ADD_OUTER_PRODUCT(A_IN_BLOCK, EACH(l, W) right.lane[l] = b_lines[v * W + l].lane[d])
#else
#define ADD_BLOCK(aligned) EACH(d, K0) ADD_OUTER_PRODUCT(A_IN_BLOCK, READ_B_VECTOR(aligned))
#endif

#define ADD_WHOLE_BLOCKS(aligned)                                          \
  _Pragma("unroll 1") for (; left_of_k >= K0; left_of_k -= TURNS * K0) {   \
    READ_A_BLOCK(aligned);                                                 \
    ADD_BLOCK(aligned)                                                     \
    a += TURNS * (INDEX)args.a.block_stride;                               \
    b += TURNS * (INDEX)args.b.block_stride;                               \
  }

#define STORE(index, sums)                                                       \
  {                                                                              \
    const int i = (index) / VECTORS;                                             \
    const int start = column + (index) % VECTORS * W;                            \
    if (i <= last_row && start + W > own_column && start < args.grid.n) {        \
      store_sums(out, sums, row + i, start, own_column - start, args.grid.n - start); \
    }                                                                            \
  }

KERNEL void tile(PARAMETERS) {
  const Place place = find_place(args.grid);
  const int row = (place.group_m * get_local_size(1) + get_local_id(1)) * M0;
  const int own_column = (place.group_n * get_local_size(0) + get_local_id(0)) * N0;
  const bool idle = row >= args.grid.m || own_column >= args.grid.n || place.layer >= args.grid.layers;
  if (idle && TURNS == 1) return;  // otherwise it must come to the barrier
  // A tile that would cross the edge of an unpacked B moves back, so that it still reads whole vectors.
  const int column = args.b.packed || B_NARROW ? own_column : min(own_column, args.grid.n - N0);
  const int last_row = args.grid.m - 1 - row;
  const int last_column = args.grid.n - 1 - column;

  const int first_block = place.k_begin / K0 + TURN;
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

  int left_of_k = idle ? 0 : place.k_end - place.k_begin - TURN * K0;
#if ALIGNED_ACCESS
  if (A_IS_ALIGNED && B_IS_ALIGNED) ADD_WHOLE_BLOCKS(true)
#endif
  ADD_WHOLE_BLOCKS(false)
#if K0 > 1
  _Pragma("unroll 1") for (int d = 0; d < left_of_k; ++d) ADD_OUTER_PRODUCT(A_ELEMENT, READ_B_VECTOR(false))
#endif

  const Output out = OUTPUT(place.layer);
#if TURNS == 1
  FOR_TILE(tile, M0 * VECTORS, STORE(index, sums))
#else
  local Sums shares[M0 * VECTORS][TURNS][WG_Y][WG_X];
  EACH(index, M0 * VECTORS) shares[index][TURN][get_local_id(1)][get_local_id(0)] = tile[index];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int index = TURN; index < M0 * VECTORS && !idle; index += TURNS) {
    Sums total = 0;
    for (int other = 0; other < TURNS; ++other) total += shares[index][other][get_local_id(1)][get_local_id(0)];
    STORE(index, total)
  }
#endif
}
