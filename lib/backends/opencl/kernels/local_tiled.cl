// LocalTiled, for GPUs with real local memory: a work-group of WG_Y x WG_X copies K0 values of k of its rows
// and columns there, and each work-item computes M0 x N0 elements of C from the copy. The next slices are
// fetched into registers meanwhile, and the copies alternate between two buffers, so a step has one barrier.
//
// A work-item's rows come in runs of RUN, and its columns in runs of W, dealt out in turn, so that neighbours
// read neighbouring vectors of local memory and write neighbouring vectors of C. The host also sets:
//   A_ALONG_K, B_ALONG_K  the operand's contiguous lines run along K
//   A_PIECE, B_PIECE      how many elements of such a line a work-item copies at once

#define ITEMS (WG_X * WG_Y)
#define A_EXTENT (WG_Y * M0)
#define B_EXTENT (WG_X * N0)
#define VECTORS (N0 / W)
#define PADDING 4  // spreads a transposing copy over the banks, and keeps vectors aligned

// Piece number `n` of this work-item, within a slice of operand OP. Neighbours read neighbours.
#define PIECES(OP) ((OP##_EXTENT * K0 / OP##_PIECE + ITEMS - 1) / ITEMS)
#define START(OP, n) ((self + (n)*ITEMS) * OP##_PIECE)
#define IS_COPIED(OP, n) (OP##_EXTENT * K0 % (ITEMS * OP##_PIECE) == 0 || START(OP, n) < OP##_EXTENT * K0)
#define X_OF(OP, n) (int)(OP##_ALONG_K ? START(OP, n) / K0 : START(OP, n) % OP##_EXTENT)
#define K_OF(OP, n) (int)(OP##_ALONG_K ? START(OP, n) % K0 : START(OP, n) / OP##_EXTENT)

// Past the end of K, both operands are zero. Past the other edge anything will do, since it is never stored.
#define AIM(name, OP, first, size)                                                                  \
  const int name##_left_of_x = (size) - (first);                                                    \
  const bool name##_whole =                                                                         \
      (OP##_ALONG_K || name##_left_of_x >= OP##_EXTENT) &&                                          \
      IS_ALIGNED(OP##_PIECE, name, OP##_ALONG_K ? args.name.x_stride : args.name.k_stride);         \
  INDEX name##_at[PIECES(OP)];                                                                      \
  WORDS(OP##_TYPE, OP##_PIECE) name##_next[PIECES(OP)];                                             \
  EACH(n, PIECES(OP)) {                                                                             \
    name##_at[n] = x_offset(args.name, min((first) + X_OF(OP, n), (size)-1)) +                      \
                   K_OF(OP, n) * (INDEX)args.name.k_stride;                                         \
  }

// The bits stay as they are stored, since converting them here would wait for the load.
#define FETCH(name, OP)                                                                             \
  if (name##_whole && left_of_k >= K0) {                                                            \
    EACH(n, PIECES(OP)) {                                                                           \
      if (IS_COPIED(OP, n)) name##_next[n] = WORDS_AT(OP##_TYPE, OP##_PIECE, name + name##_at[n]);  \
    }                                                                                               \
  } else {                                                                                          \
    EACH(n, PIECES(OP)) {                                                                           \
      const int depth = IS_COPIED(OP, n) ? left_of_k - K_OF(OP, n) : 0;                             \
      const int length = OP##_ALONG_K || depth <= 0 ? depth : name##_left_of_x - X_OF(OP, n);       \
      LANES(STORED(OP##_TYPE), OP##_PIECE) bits;                                                    \
      EACH(l, OP##_PIECE) bits.lane[l] = l < length ? (name + name##_at[n])[l] : 0;                 \
      name##_next[n] = TO_WORDS(OP##_TYPE, OP##_PIECE, bits.all);                                   \
    }                                                                                               \
  }                                                                                                 \
  name += (INDEX)args.name.block_stride;

#define SHARE(name, OP)                                                                             \
  EACH(n, PIECES(OP)) {                                                                             \
    if (!IS_COPIED(OP, n)) continue;                                                                \
    LANES(SUM, OP##_PIECE) piece;                                                                   \
    piece.all = DECODE(SUM, OP##_TYPE, OP##_PIECE, FROM_WORDS(OP##_TYPE, OP##_PIECE, name##_next[n])); \
    if (OP##_ALONG_K) {                                                                             \
      EACH(l, OP##_PIECE) name##_slices[side][K_OF(OP, n) + l][X_OF(OP, n)] = piece.lane[l];        \
    } else {                                                                                        \
      *(local VECTOR(SUM, OP##_PIECE)*)&name##_slices[side][K_OF(OP, n)][X_OF(OP, n)] = piece.all;  \
    }                                                                                               \
  }

KERNEL void local_tiled(PARAMETERS) {
  local SUM a_slices[2][K0][A_EXTENT + PADDING] __attribute__((aligned(32)));
  local SUM b_slices[2][K0][B_EXTENT + PADDING] __attribute__((aligned(32)));

  const Place place = find_place(args.grid);
  const uint x = get_local_id(0);
  const uint y = get_local_id(1);
  const uint self = y * WG_X + x;
  const int first_row = place.group_m * A_EXTENT;
  const int first_column = place.group_n * B_EXTENT;

  global const StoredA* a =
      OPERAND(const StoredA, a) + place.item * args.a.item_stride + place.k_begin * args.a.k_stride;
  global const StoredB* b =
      OPERAND(const StoredB, b) + place.item * args.b.item_stride + place.k_begin * args.b.k_stride;
  AIM(a, A, first_row, args.grid.m)
  AIM(b, B, first_column, args.grid.n)

  Sums tile[M0 * VECTORS];
  EACH(index, M0 * VECTORS) tile[index] = 0;

  int left_of_k = place.k_end - place.k_begin;
  FETCH(a, A)
  FETCH(b, B)
  for (int side = 0; left_of_k > 0; side ^= 1) {
    SHARE(a, A)
    SHARE(b, B)
    barrier(CLK_LOCAL_MEM_FENCE);
    left_of_k -= K0;
    FETCH(a, A)
    FETCH(b, B)

    EACH(d, K0) {
      local const VECTOR(SUM, RUN)* const a_runs = (local const VECTOR(SUM, RUN)*)a_slices[side][d];
      local const Sums* const b_runs = (local const Sums*)b_slices[side][d];
      LANES(SUM, RUN) left[M0 / RUN];
      Sums right[VECTORS];
      EACH(r, M0 / RUN) left[r].all = a_runs[r * WG_Y + y];
      EACH(v, VECTORS) right[v] = b_runs[v * WG_X + x];
      EACH(i, M0) EACH(v, VECTORS) tile[i * VECTORS + v] += left[i / RUN].lane[i % RUN] * right[v];
    }
  }

  const Output out = OUTPUT(place.layer);
  FOR_TILE(tile, M0 * VECTORS, {
    const int i = index / VECTORS;
    const int row = first_row + (i / RUN * WG_Y + y) * RUN + i % RUN;
    const int column = first_column + (index % VECTORS * WG_X + x) * W;
    if (row < args.grid.m && column < args.grid.n) store_sums(out, sums, row, column, 0, args.grid.n - column);
  })
}
