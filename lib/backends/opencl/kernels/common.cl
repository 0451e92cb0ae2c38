// Types, loads and addressing for every kernel. The host defines:
//   A_TYPE, B_TYPE, C_TYPE  the stored types: f32, f64, f16, bf16, i8, u8 or i32
//   SUM                     the accumulators' type: float, double or int
//   REAL                    the type of alpha, beta and the epilogue: float, double or uint
//   INDEX                   a type that holds any offset within an operand
//   W                       the width of a vector of C: 1, 2, 3, 4, 8 or 16
//   ALIGNED_ACCESS          1 if the device moves aligned vectors faster than others

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define INLINE static inline __attribute__((always_inline))
// Private arrays stay in registers only while every index is a constant.
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

// ---- Vectors of any width, a scalar being one of width 1

#define SUFFIX_1
#define SUFFIX_2 2
#define SUFFIX_3 3
#define SUFFIX_4 4
#define SUFFIX_8 8
#define SUFFIX_16 16
#define VECTOR(name, width) JOIN(name, JOIN(SUFFIX_, width))
#define CONVERT(type, width, value) JOIN(convert_, VECTOR(type, width))(value)
#define LANES(type, width)   \
  union {                    \
    VECTOR(type, width) all; \
    type lane[width];        \
  }
#define vload1(offset, pointer) ((pointer)[offset])
#define vstore1(value, offset, pointer) ((pointer)[offset] = (value))
// Pasted here, since PoCL makes `vload` itself a macro.
#define VLOAD_NAMED(width) vload##width
#define VSTORE_NAMED(width) vstore##width
#define VLOAD(width, pointer) VLOAD_NAMED(width)(0, pointer)
#define VSTORE(width, value, pointer) VSTORE_NAMED(width)(value, 0, pointer)

// ---- Stored types. f16 is only loaded and stored, which needs no cl_khr_fp16.

#define STORED_f32 float
#define STORED_f64 double
#define STORED_f16 ushort
#define STORED_bf16 ushort
#define STORED_i8 char
#define STORED_u8 uchar
#define STORED_i32 int
#define STORED(type) JOIN(STORED_, type)

// From a private copy, since PoCL's vload_half8 faults on an address that is aligned to only one element.
#define DEFINE_FROM_HALF(width)                                               \
  INLINE VECTOR(float, width) from_half##width(VECTOR(ushort, width) bits) {  \
    return VECTOR(vload_half, width)(0, (const half*)&bits);                  \
  }
DEFINE_FROM_HALF(1)
DEFINE_FROM_HALF(2)
DEFINE_FROM_HALF(3)
DEFINE_FROM_HALF(4)
DEFINE_FROM_HALF(8)
DEFINE_FROM_HALF(16)

#define DECODE_f32(width, bits) bits
#define DECODE_f64(width, bits) bits
#define DECODE_i8(width, bits) bits
#define DECODE_u8(width, bits) bits
#define DECODE_i32(width, bits) bits
#define DECODE_f16(width, bits) from_half##width(bits)
#define DECODE_bf16(width, bits) VECTOR(as_float, width)(CONVERT(uint, width, bits) << 16)
#define DECODE(type, stored, width, bits) CONVERT(type, width, JOIN(DECODE_, stored)(width, bits))
// Reads `width` elements of a stored type as a vector of `type`.
#define LOAD(type, stored, width, pointer) DECODE(type, stored, width, VLOAD(width, pointer))

// ---- Aligned vectors
//
// vload and vstore promise only an element's alignment, so NVIDIA's compiler moves one element at a time.
// Offsets and strides are arguments, so a kernel looks at them itself, and has a path for each answer.
// Both paths add in the same order.

// A vector as whole words, in which narrow elements travel without being unpacked.
#define WORDS(stored, width) JOIN(WORDS_, stored)(width)
#define WORDS_f32(width) VECTOR(float, width)
#define WORDS_f64(width) VECTOR(double, width)
#define WORDS_i32(width) VECTOR(int, width)
#define WORDS_f16(width) SHORTS_##width
#define WORDS_bf16(width) SHORTS_##width
#define WORDS_i8(width) BYTES_##width
#define WORDS_u8(width) BYTES_##width
#define SHORTS_1 ushort
#define SHORTS_2 uint
#define SHORTS_3 ushort3
#define SHORTS_4 uint2
#define SHORTS_8 uint4
#define SHORTS_16 uint8
#define BYTES_1 uchar
#define BYTES_2 ushort
#define BYTES_3 uchar3
#define BYTES_4 uint
#define BYTES_8 uint2
#define BYTES_16 uint4
#define TO_WORDS(stored, width, bits) JOIN(as_, WORDS(stored, width))(bits)
#define FROM_WORDS(stored, width, words) JOIN(as_, VECTOR(STORED(stored), width))(words)
#define WORDS_AT(stored, width, pointer) (*(global const WORDS(stored, width)*)(pointer))

// Whether the pointer is aligned for `width` elements, and stays so after steps of `stride` elements.
#define IS_ALIGNED(width, pointer, stride) \
  ((width) != 3 && ((uint)(size_t)(pointer) / (uint)sizeof *(pointer) | (uint)(stride)) % (width) == 0)
// As LOAD to SUM. `aligned` is a constant.
#define LOAD_SUMS(aligned, stored, width, pointer) \
  DECODE(SUM, stored, width,                       \
         ((aligned) ? FROM_WORDS(stored, width, WORDS_AT(stored, width, pointer)) : VLOAD(width, pointer)))

// ---- Vectors of C's width, of which only the lanes from `first` up to `end` may be touched

#if ALIGNED_ACCESS
#define MOVES_WHOLE(pointer) (first <= 0 && end >= W && IS_ALIGNED(W, pointer, 0))
#define READ_WHOLE(stored, pointer) FROM_WORDS(stored, W, WORDS_AT(stored, W, pointer))
#define WRITE_WHOLE(stored, bits, pointer) (*(global WORDS(stored, W)*)(pointer) = TO_WORDS(stored, W, bits))
#else
#define MOVES_WHOLE(pointer) (first <= 0 && end >= W)
#define READ_WHOLE(stored, pointer) VLOAD(W, pointer)
#define WRITE_WHOLE(stored, bits, pointer) VSTORE(W, bits, pointer)
#endif

#define DEFINE_PARTIAL_LOAD(name, type, stored)                                         \
  INLINE VECTOR(type, W) name(global const STORED(stored)* from, int first, int end) {  \
    LANES(STORED(stored), W) bits;                                                      \
    if (MOVES_WHOLE(from)) {                                                            \
      bits.all = READ_WHOLE(stored, from);                                              \
    } else {                                                                            \
      EACH(l, W) bits.lane[l] = l >= first && l < end ? from[l] : 0;                    \
    }                                                                                   \
    return DECODE(type, stored, W, bits.all);                                           \
  }

typedef STORED(A_TYPE) StoredA;
typedef STORED(B_TYPE) StoredB;
typedef STORED(C_TYPE) StoredC;
typedef VECTOR(SUM, W) Sums;

// ---- Kernels

#if B_IMAGE
#define B_MEMORY read_only image2d_t
#else
#define B_MEMORY global const char*
#endif

// Every kernel has these parameters, so the host launches them all alike.
#define PARAMETERS                                                                                   \
  global const char *a_memory, B_MEMORY b_memory, global char *c_memory, global const char *bias_memory, \
      global const char *row_scale_memory, global const char *column_scale_memory, const Arguments args, \
      const REAL alpha, const REAL beta
#define OPERAND(type, name) ((global type*)(name##_memory + args.offsets.name))

// A work-group whose items cooperate has fixed sides, and one layer.
#ifdef WG_X
#define KERNEL kernel __attribute__((reqd_work_group_size(WG_X, WG_Y, WG_Z)))
#else
#define KERNEL kernel
#endif

typedef struct {
  int group_m;
  int group_n;
  int layer;
  int item;
  int k_begin;
  int k_end;
} Place;

// Work-groups are numbered along dimension 0 alone, since drivers limit the others to 65,535.
INLINE Place find_place(const Grid grid) {
  const uint group = get_group_id(0);
  const uint inner_count = grid.rows_first ? grid.groups_m : grid.groups_n;
  const uint outer_count = grid.rows_first ? grid.groups_n : grid.groups_m;
  const uint line = group / inner_count;
  const uint inner = group % inner_count;
  const uint outer = line % outer_count;
  Place place;
  place.group_m = grid.rows_first ? inner : outer;
  place.group_n = grid.rows_first ? outer : inner;
#ifdef WG_Z
  place.layer = line / outer_count;
#else
  place.layer = line / outer_count * get_local_size(2) + get_local_id(2);
#endif
  place.item = place.layer;
  place.k_begin = 0;
  place.k_end = grid.k;
  if (grid.splits > 1) {
    place.item = (uint)place.layer / grid.splits;
    place.k_begin = (uint)place.layer % grid.splits * grid.k_per_split;
    place.k_end = place.k_begin + min(grid.k_per_split, grid.k - place.k_begin);
  }
  return place;
}

INLINE INDEX x_offset(const View view, uint x) {
  if (!view.packed) return x * (INDEX)view.x_stride;
  const uint block = x / view.x0;
  return block / view.group * (INDEX)view.group_stride + block % view.group * (INDEX)view.slot_stride +
         x % view.x0 * (INDEX)view.x_stride;
}

INLINE INDEX k_offset(const View view, uint k) {
  return k / view.k0 * (INDEX)view.block_stride + k % view.k0 * (INDEX)view.k_stride;
}
