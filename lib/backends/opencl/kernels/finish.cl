// Adds the partial sums of a split K, which are operand A, in a fixed order, and applies the epilogue.
// The grid's k counts them. With none, it only scales C.

DEFINE_PARTIAL_LOAD(load_partial_sums, SUM, A_TYPE)

KERNEL void finish(PARAMETERS) {
  const Place place = find_place(args.grid);
  const int row = place.group_m * get_local_size(1) + get_local_id(1);
  const int column = (place.group_n * get_local_size(0) + get_local_id(0)) * W;
  if (row >= args.grid.m || column >= args.grid.n || place.layer >= args.grid.layers) return;

  const long start = place.item * args.a.item_stride + row * args.a.x_stride + column;
  Sums sums = 0;
  // Unrolled, so that several loads are in flight.
  _Pragma("unroll 8") for (int split = 0; split < args.grid.k; ++split) {
    sums += load_partial_sums(OPERAND(const StoredA, a) + start + split * args.a.k_stride, 0, args.grid.n - column);
  }
  const Output out = OUTPUT(place.layer);
  store_sums(out, sums, row, column, 0, args.grid.n - column);
}
