// LocalTiled, for GPUs with real local memory: a work-group of WG_Y x WG_X copies K0 values of k of its rows
// and columns there, and each work-item computes M0 x N0 elements of C from the copy. The next slices are
// fetched into registers meanwhile, and the copies alternate between two buffers, so a step has one barrier.
//
// A work-item's rows come in runs of RUN, and its columns in runs of W, dealt out in turn, so that neighbours
// read neighbouring vectors of local memory and write neighbouring vectors of C.

#define ITEMS (WG_X * WG_Y)
#define ROWS (WG_Y * M0)
#define COLUMNS (WG_X * N0)
#define VECTORS (N0 / W)
#define PADDING 4  // spreads a transposing copy over the banks, and keeps vectors aligned

// Copy number `n` of this work-item within a slice that is `extent` wide. Neighbours read neighbours.
#define COPIES(extent) (((extent)*K0 + ITEMS - 1) / ITEMS)
#define IS_COPIED(extent, n) ((extent)*K0 % ITEMS == 0 || self + (n)*ITEMS < (extent)*K0)
#define X_OF(along_k, extent, n) ((along_k) ? (self + (n)*ITEMS) / K0 : (self + (n)*ITEMS) % (extent))
#define K_OF(along_k, extent, n) ((along_k) ? (self + (n)*ITEMS) % K0 : (self + (n)*ITEMS) / (extent))

// Lines past the edge repeat the last one. Past the end of K, both operands are zero.
#define AIM(name, along_k, extent, start, size)                                               \
  INDEX name##_at[COPIES(extent)];                                                            \
  SUM name##_next[COPIES(extent)];                                                            \
  EACH(n, COPIES(extent))                                                                     \
  name##_at[n] = x_offset(args.name, min((int)((start) + X_OF(along_k, extent, n)), (size)-1)) + \
                 K_OF(along_k, extent, n) * (INDEX)args.name.k_stride;
#define FETCH(name, type, along_k, extent)                                        \
  EACH(n, COPIES(extent)) {                                                       \
    const bool inside = IS_COPIED(extent, n) && (int)K_OF(along_k, extent, n) < left_of_k; \
    name##_next[n] = inside ? LOAD(SUM, type, 1, name + name##_at[n]) : 0;        \
  }                                                                               \
  name += (INDEX)args.name.block_stride;
#define SHARE(name, along_k, extent) \
  EACH(n, COPIES(extent))            \
  if (IS_COPIED(extent, n)) name##_slices[side][K_OF(along_k, extent, n)][X_OF(along_k, extent, n)] = name##_next[n];

KERNEL void local_tiled(PARAMETERS) {
  local SUM a_slices[2][K0][ROWS + PADDING] __attribute__((aligned(32)));
  local SUM b_slices[2][K0][COLUMNS + PADDING] __attribute__((aligned(32)));

  const Place place = find_place(args.grid);
  const uint x = get_local_id(0);
  const uint y = get_local_id(1);
  const uint self = y * WG_X + x;
  const int first_row = place.group_m * ROWS;
  const int first_column = place.group_n * COLUMNS;

  global const StoredA* a =
      OPERAND(const StoredA, a) + place.item * args.a.item_stride + place.k_begin * args.a.k_stride;
  global const StoredB* b =
      OPERAND(const StoredB, b) + place.item * args.b.item_stride + place.k_begin * args.b.k_stride;
  AIM(a, A_ALONG_K, ROWS, first_row, args.grid.m)
  AIM(b, B_ALONG_K, COLUMNS, first_column, args.grid.n)

  Sums tile[M0 * VECTORS];
  EACH(index, M0 * VECTORS) tile[index] = 0;

  int left_of_k = place.k_end - place.k_begin;
  FETCH(a, A_TYPE, A_ALONG_K, ROWS)
  FETCH(b, B_TYPE, B_ALONG_K, COLUMNS)
  for (int side = 0; left_of_k > 0; side ^= 1) {
    SHARE(a, A_ALONG_K, ROWS)
    SHARE(b, B_ALONG_K, COLUMNS)
    barrier(CLK_LOCAL_MEM_FENCE);
    left_of_k -= K0;
    FETCH(a, A_TYPE, A_ALONG_K, ROWS)
    FETCH(b, B_TYPE, B_ALONG_K, COLUMNS)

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
