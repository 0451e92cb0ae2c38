// FewRows: dot products, for operands that both run along K, as in a linear layer with few rows. B is read
// once, in order, and never reshaped. WG_X work-items share M0 x N0 elements of C, and take turns at K in
// vectors of K0. W is 1.

typedef VECTOR(SUM, K0) Line;

#define FOLD_1(v) (v)
#define FOLD_2(v) ((v).x + (v).y)
#define FOLD_3(v) ((v).x + (v).y + (v).z)
#define FOLD_4(v) FOLD_2((v).lo + (v).hi)
#define FOLD_8(v) FOLD_4((v).lo + (v).hi)
#define FOLD_16(v) FOLD_8((v).lo + (v).hi)

#define ADD_PRODUCTS(sums, width, k)                                             \
  {                                                                              \
    VECTOR(SUM, width) right[N0];                                                \
    EACH(j, N0) right[j] = LOAD(SUM, B_TYPE, width, b_lines[j] + (k));           \
    EACH(i, M0) {                                                                \
      const VECTOR(SUM, width) left = LOAD(SUM, A_TYPE, width, a_lines[i] + (k)); \
      EACH(j, N0) sums[i * N0 + j] += left * right[j];                           \
    }                                                                            \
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

  Line lines[M0 * N0];
  EACH(index, M0 * N0) lines[index] = 0;
  const int whole_end = place.k_end - (place.k_end - place.k_begin) % K0;
  for (INDEX k = place.k_begin + turn * K0; k < whole_end; k += WG_X * K0) ADD_PRODUCTS(lines, K0, k)

  SUM tile[M0 * N0];
  EACH(index, M0 * N0) tile[index] = JOIN(FOLD_, K0)(lines[index]);
  _Pragma("unroll 1") for (INDEX k = whole_end + turn; k < place.k_end; k += WG_X) ADD_PRODUCTS(tile, 1, k)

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
