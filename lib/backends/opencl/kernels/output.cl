// The epilogue, and the one place where C is read and written. The host defines ACTIVATION, and sets
// COLUMN_BIAS, ROW_BIAS, ROW_SCALE and COLUMN_SCALE to 0 or 1.

typedef VECTOR(REAL, W) Reals;

typedef struct {
  global StoredC* c;  // this layer's
  INDEX row_stride;
  global const StoredC* bias;
  global const float* row_scale;
  global const float* column_scale;
  REAL alpha;
  REAL beta;
} Output;

#define OUTPUT(layer)                                                                                 \
  {                                                                                                   \
    OPERAND(StoredC, c) + (layer)*args.c_layer_stride, args.c_row_stride, OPERAND(const StoredC, bias), \
        OPERAND(const float, row_scale), OPERAND(const float, column_scale), alpha, beta              \
  }

#define ACTIVATE_none(x) (x)
#define ACTIVATE_relu(x) ((x) < (Reals)0 ? (Reals)0 : (x))  // unlike fmax, it keeps a NaN
#define ACTIVATE_silu(x) ((x) / ((REAL)1 + exp(-(x))))
#define ACTIVATE_gelu(x) ((REAL)0.5f * (x)*erfc(-(x)*CONSTANT(0.70710678118654752440)))
// (1 + tanh(u)) / 2 is the logistic function of 2u.
#define ACTIVATE_gelu_tanh(x) \
  ((x) / ((REAL)1 + exp(-CONSTANT(1.59576912160573071176) * ((x) + CONSTANT(0.044715) * (x) * (x) * (x)))))
#define CONSTANT(digits) JOIN(CONSTANT_, REAL)(digits)
#define CONSTANT_float(digits) digits##f
#define CONSTANT_double(digits) digits

// To nearest even. Adding to a NaN's bits could carry it into infinity or zero.
INLINE VECTOR(ushort, W) round_to_bf16(VECTOR(float, W) value) {
  const VECTOR(uint, W) bits = VECTOR(as_uint, W)(value);
  const VECTOR(uint, W) rounded = bits + 0x7fffu + (bits >> 16 & 1u);
  return CONVERT(ushort, W, ((bits & 0x7fffffffu) > 0x7f800000u ? bits | 0x400000u : rounded) >> 16);
}

#define ENCODE_f32(value, lanes) lanes.all = CONVERT(float, W, value)
#define ENCODE_f64(value, lanes) lanes.all = CONVERT(double, W, value)
#define ENCODE_i32(value, lanes) lanes.all = VECTOR(as_int, W)(value)
#define ENCODE_f16(value, lanes) VECTOR(vstore_half, W)(value, 0, (half*)lanes.lane)
#define ENCODE_bf16(value, lanes) lanes.all = round_to_bf16(CONVERT(float, W, value))

DEFINE_PARTIAL_LOAD(load_like_c, REAL, C_TYPE)
#if COLUMN_SCALE
DEFINE_PARTIAL_LOAD(load_scales, REAL, f32)
#endif

// Finishes the lanes from `first` up to `end` of the vector that begins at this row and column.
INLINE void store_sums(const Output out, Sums sums, int row, int column, int first, int end) {
  global StoredC* const c = out.c + row * out.row_stride + column;
  Reals value = CONVERT(REAL, W, sums) * out.alpha;
#if ROW_SCALE
  value *= out.row_scale[row];
#endif
#if COLUMN_SCALE
  value *= load_scales(out.column_scale + column, first, end);
#endif
  if (out.beta != 0) value += out.beta * load_like_c(c, first, end);
#if COLUMN_BIAS
  value += load_like_c(out.bias + column, first, end);
#elif ROW_BIAS
  value += LOAD(REAL, C_TYPE, 1, out.bias + row);
#endif
  value = JOIN(ACTIVATE_, ACTIVATION)(value);

  LANES(STORED(C_TYPE), W) result;
  JOIN(ENCODE_, C_TYPE)(value, result);
  if (MOVES_WHOLE(c)) {
    WRITE_WHOLE(C_TYPE, result.all, c);
  } else {
    EACH(l, W) if (l >= first && l < end) c[l] = result.lane[l];
  }
}

// Finishes a work-item's `count` vectors, with `index` and `sums` naming each in turn in `statement`.
// Unrolling keeps a GPU's tile in its registers. A CPU loses little by a loop, and compiles much sooner.
#if UNROLL_STORES
#define FOR_TILE(tile, count, statement) \
  EACH(index, count) {                   \
    const Sums sums = tile[index];       \
    statement;                           \
  }
#else
#define FOR_TILE(tile, count, statement)                                \
  Sums spilled[count];                                                  \
  EACH(index, count) spilled[index] = tile[index];                      \
  _Pragma("unroll 1") for (int index = 0; index < (count); ++index) {   \
    const Sums sums = spilled[index];                                   \
    statement;                                                          \
  }
#endif
