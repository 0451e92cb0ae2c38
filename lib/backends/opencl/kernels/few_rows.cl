// FewRows: dot products, for operands that both run along K, as in a linear layer with few rows. B is read
// once, in order, and never reshaped. WG_X work-items share M0 x N0 elements of C, and take turns at K in
// vectors of K0. W is 1. The host sets VECTOR_SUMS where a register holds a vector, so that each lane
// keeps a sum of its own until the end.

#define FOLD_1(v) (v)
#define FOLD_2(v) ((v).x + (v).y)
#define FOLD_3(v) ((v).x + (v).y + (v).z)
#define FOLD_4(v) FOLD_2((v).lo + (v).hi)
#define FOLD_8(v) FOLD_4((v).lo + (v).hi)
#define FOLD_16(v) FOLD_8((v).lo + (v).hi)

#define ADD_VECTOR(index, width) lines[index] += left.all * right[j].all
#define ADD_LANES(index, width) EACH(l, width) tile[index] += left.lane[l] * right[j].lane[l]
#if VECTOR_SUMS
#define ADD_LINE ADD_VECTOR
#else
#define ADD_LINE ADD_LANES
#endif

#define ADD_PRODUCTS(add, aligned, width)                                       \
  {                                                                             \
    LANES(SUM, width) left, right[N0];                                          \
    EACH(j, N0) right[j].all = LOAD_SUMS(aligned, B_TYPE, width, b_lines[j] + k); \
    EACH(i, M0) {                                                               \
      left.all = LOAD_SUMS(aligned, A_TYPE, width, a_lines[i] + k);             \
      EACH(j, N0) add(i * N0 + j, width);                                       \
    }                                                                           \
  }

KERNEL void few_rows(PARAMETERS) {
  const Place place = find_place(args.grid);
  const int turn = get_local_id(0);
  const int row = place.group_m * M0;
  const int column = (place.group_n * WG_Y + get_local_id(1)) * N0;

  // Lines past the edge repeat the last one, and their sums are never stored.
  global const StoredA* a_lines[M0];
  global const StoredB* b_lines[N0];
  global const StoredA* const a = OPERAND(const StoredA, a) + place.item * args.a.item_stride;
  global const StoredB* const b = OPERAND(const StoredB, b) + place.item * args.b.item_stride;
  EACH(i, M0) a_lines[i] = a + min(row + i, args.grid.m - 1) * (INDEX)args.a.x_stride;
  EACH(j, N0) b_lines[j] = b + min(column + j, args.grid.n - 1) * (INDEX)args.b.x_stride;

  SUM tile[M0 * N0];
  VECTOR(SUM, K0) lines[M0 * N0];
  EACH(index, M0 * N0) lines[index] = tile[index] = 0;
  const int whole_end = place.k_end - (place.k_end - place.k_begin) % K0;
  INDEX k = place.k_begin + turn * K0;
#if ALIGNED_ACCESS
  if (IS_ALIGNED(K0, a, args.grid.m > 1 ? args.a.x_stride : 0) && IS_ALIGNED(K0, b, args.b.x_stride)) {
    _Pragma("unroll 2") for (; k < whole_end; k += WG_X * K0) ADD_PRODUCTS(ADD_LINE, true, K0)
  }
  _Pragma("unroll 1")
#endif
  for (; k < whole_end; k += WG_X * K0) ADD_PRODUCTS(ADD_LINE, false, K0)
#if VECTOR_SUMS
  EACH(index, M0 * N0) tile[index] = JOIN(FOLD_, K0)(lines[index]);
#endif
  _Pragma("unroll 1") for (k = whole_end + turn; k < place.k_end; k += WG_X) ADD_PRODUCTS(ADD_LANES, false, 1)

  const Output out = OUTPUT(place.layer);
#define STORE(index, sum)                                                    \
  if (row + (index) / N0 < args.grid.m && column + (index) % N0 < args.grid.n) \
  store_sums(out, sum, row + (index) / N0, column + (index) % N0, 0, 1)

#if WG_X == 1
  FOR_TILE(tile, M0 * N0, STORE(index, sums))
#else
  // One more column than turns, so that the readers below meet in no bank.
  local SUM shares[WG_Y][M0 * N0][WG_X + 1];
  EACH(index, M0 * N0) shares[get_local_id(1)][index][turn] = tile[index];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int index = turn; index < M0 * N0; index += WG_X) {
    SUM total = 0;
    for (int other = 0; other < WG_X; ++other) total += shares[get_local_id(1)][index][other];
    STORE(index, total);
  }
#endif
}
