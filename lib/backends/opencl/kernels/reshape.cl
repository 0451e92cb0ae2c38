// Copies operand A, which view a describes, into operand C in the packed layout of view b, and fills its
// last blocks with zeros. A work-item writes LINES vectors of W. The grid's n is the length of the axis along
// which the packed lines run, and its m that of the other. The host also sets:
//   ALONG_K    the packed lines run along K
//   TRANSPOSE  the source's lines run the other way. LINES is then W, a power of two.
//   WIDEN      C_TYPE is SUM. Otherwise it is A_TYPE, and bits are copied.

typedef VECTOR(STORED(C_TYPE), W) Line;

#if WIDEN
#define READ(width, pointer) LOAD(SUM, A_TYPE, width, pointer)
#else
#define READ VLOAD
#endif

#if ALONG_K
#define ALONG(field) k##field
#define ACROSS(field) x##field
#else
#define ALONG(field) x##field
#define ACROSS(field) k##field
#endif

// Each round rotates the bits of an element's index by one, until row and column have changed places.
INLINE void transpose(Line lines[LINES]) {
#if TRANSPOSE
  EACH(round, (W >= 2) + (W >= 4) + (W >= 8) + (W >= 16)) {
    Line next[W];
    EACH(i, W / 2) {
      next[i] = (Line)(lines[2 * i].even, lines[2 * i + 1].even);
      next[i + W / 2] = (Line)(lines[2 * i].odd, lines[2 * i + 1].odd);
    }
    EACH(i, W) lines[i] = next[i];
  }
#endif
}

INLINE int whole_blocks(int size, int block) { return (size + block - 1) / block * block; }

KERNEL void reshape(PARAMETERS) {
  const Place place = find_place(args.grid);
  const int first_line = (place.group_m * get_local_size(1) + get_local_id(1)) * LINES;
  const int start = (place.group_n * get_local_size(0) + get_local_id(0)) * W;
  const int lines_left = whole_blocks(args.grid.m, args.b.ACROSS(0)) - first_line;
  if (lines_left <= 0 || start >= whole_blocks(args.grid.n, args.b.ALONG(0))) return;
  if (place.layer >= args.grid.layers) return;

  const INDEX line_stride = args.a.ACROSS(_stride);
  const INDEX element_stride = args.a.ALONG(_stride);
  global const StoredA* const from = OPERAND(const StoredA, a) + place.item * args.a.item_stride +
                                     first_line * (long)line_stride + start * (long)element_stride;
  global StoredC* const to = OPERAND(StoredC, c) + place.item * args.b.item_stride + ALONG(_offset)(args.b, start);

  if (first_line + LINES <= args.grid.m && start + W <= args.grid.n) {
    Line lines[LINES];
    EACH(i, LINES) lines[i] = READ(W, from + i * (TRANSPOSE ? element_stride : line_stride));
    transpose(lines);
    EACH(i, LINES) VSTORE(W, lines[i], to + ACROSS(_offset)(args.b, first_line + i));
    return;
  }
  _Pragma("unroll 1") for (int i = 0; i < min(LINES, lines_left); ++i) {
    global StoredC* const line = to + ACROSS(_offset)(args.b, first_line + i);
    _Pragma("unroll 1") for (int l = 0; l < W; ++l) {
      const bool inside = first_line + i < args.grid.m && start + l < args.grid.n;
      line[l] = inside ? READ(1, from + i * line_stride + l * element_stride) : 0;
    }
  }
}
