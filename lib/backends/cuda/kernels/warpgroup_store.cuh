// Takes a warp's 16 rows of sums to C, a piece of 32 columns at a time, without leaving the registers.
//
// In a piece, lane (g, t) = (lane / 4, lane % 4) holds columns 8j + 2t and the next of row g in values 4j
// and 4j + 1, and those of row g + 8 in the two after.
#pragma once

#include "backends/cuda/kernels/epilogue.cuh"
#include "backends/cuda/kernels/unaligned.cuh"
#include "backends/cuda/kernels/warpgroup_pipeline.cuh"

namespace gd::cuda {

using Piece = float[16];

// Registers have no run-time index, so this picks by branches. It lets all that follows be compiled once.
template <int kSums, int kFirst = 0, int kCount = kSums / 16>
GD_DEVICE void take_piece(const float (&sums)[kSums], int index, Piece& piece) {
  if constexpr (kCount == 1) {
#pragma unroll
    for (int i = 0; i < 16; ++i) piece[i] = copy_register<kFirst>(sums[16 * kFirst + i]);
  } else if (index < kFirst + kCount / 2) {
    take_piece<kSums, kFirst, kCount / 2>(sums, index, piece);
  } else {
    take_piece<kSums, kFirst + kCount / 2, kCount - kCount / 2>(sums, index, piece);
  }
}

// ---- The bias, fetched to shared memory while the tile is multiplied

template <int kTileN>
GD_DEVICE char* staged_bias(const WarpgroupArguments& arguments, int warp) {
  return shared_memory() + arguments.bias_offset + warp * kTileN * sizeof(float);
}

template <int kTileN>
GD_DEVICE void fetch_bias(const WarpgroupArguments& arguments, const Tile& corner, int warp) {
  const Output& c = arguments.product.c;
  if (c.bias_axis == Bias::kNone) return;
  const bool by_row = c.bias_axis == Bias::kRow;
  const int size = c.type == DType::kF32 ? 4 : 2;
  const int first = by_row ? corner.row : corner.column;
  const int bytes = size * count_before(by_row ? arguments.product.a.side : arguments.product.b.side, first,
                                        by_row ? 16 : kTileN);
  const char* from = static_cast<const char*>(c.bias) + int64_t{first} * size;
  char* to = staged_bias<kTileN>(arguments, warp);
  __syncwarp();  // all lanes are done with the last tile's
  if (misalignment(from, 4) == 0 && bytes % 4 == 0) {
    for (int byte = threadIdx.x % kWarp * 4; byte < bytes; byte += kWarp * 4)
      copy_async<4>(to + byte, from + byte, 4);
  } else {
    for (int byte = threadIdx.x % kWarp * 2; byte < bytes; byte += kWarp * 2) {
      *reinterpret_cast<uint16_t*>(to + byte) = *reinterpret_cast<const uint16_t*>(from + byte);
    }
  }
}

// ---- A split K. Each piece has an owner in the cluster, to which every block sends its part.

class Exchange {
 public:
  GD_DEVICE Exchange(const WarpgroupArguments& arguments, int warp, int pieces_per_warp)
      : arguments_(arguments), warp_(warp), first_(warp * pieces_per_warp) {}

  GD_DEVICE int owner(int index) const { return divide(first_ + index, arguments_.splits).remainder; }

  GD_DEVICE void send(int index, int split, const Piece& piece) const {
    const uint32_t to = in_block(owner(index), shared_address(part(index, split)));
    const Barrier landed = in_block(owner(index), exchange_barrier(arguments_, warp_));
#pragma unroll
    for (int j = 0; j < 4; ++j) send_four(to + j * kWarp * 16, piece + 4 * j, landed);
  }

  GD_DEVICE void await(int pieces) const {
    const Barrier landed = exchange_barrier(arguments_, warp_);
    if (threadIdx.x % kWarp == 0)
      arrive_expecting(landed, pieces * arguments_.splits.value * kWarpgroupPieceBytes);
    await_phase(landed, 0);
  }

  GD_DEVICE void add_parts(int index, Piece& piece) const {
#pragma unroll
    for (float& value : piece) value = 0;
#pragma unroll 1
    for (uint32_t split = 0; split < arguments_.splits.value; ++split) {
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const auto four = load_run<float, 4>(part(index, split) + j * kWarp * 16);
#pragma unroll
        for (int i = 0; i < 4; ++i) piece[4 * j + i] += four.at[i];
      }
    }
  }

 private:
  // This lane's first four values of one block's part of a piece, in the owner's shared memory.
  GD_DEVICE char* part(int index, int split) const {
    const int slot = first_ + index - owner(index) + split;
    return shared_memory() + arguments_.exchange_offset + slot * kWarpgroupPieceBytes +
           threadIdx.x % kWarp * 16;
  }

  const WarpgroupArguments& arguments_;
  int warp_;
  int first_;
};

// ---- The epilogue and the stores

// Transposes 4x4 words among each four lanes, which gives lane t the 8 columns from 8t on.
GD_DEVICE uint4 transpose_among_four(uint32_t (&words)[4]) {
#pragma unroll
  for (int distance = 1; distance <= 2; distance *= 2) {
    const bool upper = (threadIdx.x & distance) != 0;
#pragma unroll
    for (int low = 0; low < 4; ++low) {
      if ((low & distance) != 0) continue;
      const uint32_t got = __shfl_xor_sync(kWholeWarp, upper ? words[low] : words[low + distance], distance);
      words[low] = upper ? got : words[low];
      words[low + distance] = upper ? words[low + distance] : got;
    }
  }
  return {words[0], words[1], words[2], words[3]};
}

// A row of a 16-bit C that may start and end anywhere, as four lanes store it piece after piece.
// Each lane stores the aligned 16 bytes that end among its own, which it completes from the lane before.
// Only the ends of a run of pieces go out element by element.
class MisalignedRow {
 public:
  // `to` is where `own` belongs. Only bytes from `begin` to `end`, counted from there, may be stored.
  GD_DEVICE void store(char* to, const uint4& own, int begin, int end) {
    const int member = threadIdx.x % 4;
    const int lane_before = (threadIdx.x & (kWarp - 4)) + (member + 3) % 4;
    const uint4 offered = member == 3 ? last_ : own;
    const uint4 before = {
        __shfl_sync(kWholeWarp, offered.x, lane_before), __shfl_sync(kWholeWarp, offered.y, lane_before),
        __shfl_sync(kWholeWarp, offered.z, lane_before), __shfl_sync(kWholeWarp, offered.w, lane_before)};
    last_ = own;
    const int first = (-misalignment(to, 16) & 15) - 16;
    store_within(to + first, window(before, own, first + 16), begin - first, end - first);
  }

 private:
  uint4 last_{};
};

// C as one lane of a warp sees it.
template <class T>
class Target {
 public:
  GD_DEVICE Target(const Product& product, const Tile& corner, const char* bias)
      : c_(product.c),
        bias_(reinterpret_cast<const T*>(bias)),
        first_(static_cast<T*>(c_.data) + corner.item * c_.batch_stride + (corner.row + group()) * c_.ld +
               corner.column),
        rows_(static_cast<int>(product.a.side) - corner.row - group()),
        columns_(static_cast<int>(product.b.side) - corner.column),
        whole_chunks_(product.c_in_whole_chunks) {}

  // `opens` and `closes` say whether the piece is the first or the last of a run of adjacent ones.
  GD_DEVICE void store(int column, Piece& piece, bool opens, bool closes) {
#pragma unroll
    for (float& value : piece) value *= c_.alpha.f32;
    if (!c_.only_alpha) apply_epilogue(column, piece);
    if constexpr (sizeof(T) == 4) {
      for_each_pair(column, piece, [&](T* place, int count, float* pair) {
        write_run_of(place, count, {pair[0], pair[1]});
      });
    } else if (whole_chunks_) {
      store_aligned(column, piece);
    } else {
      store_misaligned(column, piece, opens, closes);
    }
  }

  // Whether `store_all` applies. That is the usual case, so it gets straight-line code.
  GD_DEVICE bool is_plain() const {
    return whole_chunks_ && c_.beta.f32 == 0 && c_.activation == Activation::kNone &&
           c_.bias_axis != Bias::kRow;
  }

  template <int kSums>
  GD_DEVICE void store_all(const float (&sums)[kSums]) const {
#pragma unroll
    for (int column = 0; column < 2 * kSums; column += kWarpgroupPiece) {
      Piece piece;
#pragma unroll
      for (int i = 0; i < 16; ++i) piece[i] = c_.alpha.f32 * sums[column / 2 + i];
      if (c_.bias_axis == Bias::kColumn) add_column_bias(column, piece);
      store_aligned(column, piece);
    }
  }

 private:
  static GD_DEVICE int group() { return threadIdx.x % kWarp / 4; }
  static GD_DEVICE int member() { return threadIdx.x % 4; }

  // This lane's 8 columns of the piece's upper or lower row, rounded.
  static GD_DEVICE uint4 chunk(const Piece& piece, int half) {
    uint32_t words[4];
#pragma unroll
    for (int j = 0; j < 4; ++j)
      words[j] = round_pair<T>(piece[4 * j + 2 * half], piece[4 * j + 2 * half + 1]);
    return transpose_among_four(words);
  }

  GD_DEVICE void store_aligned(int column, const Piece& piece) const {
    column += 8 * member();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const uint4 bytes = chunk(piece, half);
      if (8 * half < rows_ && column < columns_) store_vector(first_ + 8 * half * c_.ld + column, bytes);
    }
  }

  GD_DEVICE void store_misaligned(int column, const Piece& piece, bool opens, bool closes) {
    column += 8 * member();
    const uint4 rows[2] = {chunk(piece, 0), chunk(piece, 1)};
    char* to = reinterpret_cast<char*>(first_ + column);
    const int64_t to_second = 8 * c_.ld * sizeof(T);
    int begin = opens && member() == 0 ? 0 : -16;
    int end = 2 * least(columns_ - column, kWarpgroupPiece - 8 * member());
    // The last piece takes a second turn, one piece further on, for the bytes that were held back.
#pragma unroll 1
    for (int turn = closes ? 2 : 1; turn > 0; --turn, to += 64, begin -= 64, end -= 64) {
      misaligned_[0].store(to, rows[0], begin, rows_ > 0 ? end : -16);
      misaligned_[1].store(to + to_second, rows[1], begin, rows_ > 8 ? end : -16);
    }
  }

  // Calls use(place in C, how many of the two lie in C, the two values).
  template <class Use>
  GD_DEVICE void for_each_pair(int column, Piece& piece, Use use) const {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int row = i % 2 * 8;
      const int first = column + i / 2 * 8 + 2 * member();
      use(first_ + row * c_.ld + first, row < rows_ ? least(columns_ - first, 2) : 0, piece + 2 * i);
    }
  }

  GD_DEVICE void add_column_bias(int column, Piece& piece) const {
#pragma unroll
    for (int i = 0; i < 16; ++i)
      piece[i] += widen(load_run<T, 2>(bias_ + column + i / 4 * 8 + 2 * member()).at[i % 2]);
  }

  GD_DEVICE void apply_epilogue(int column, Piece& piece) const {
    if (c_.beta.f32 != 0) {
      for_each_pair(column, piece, [&](const T* place, int count, float* pair) {
        pair[0] += c_.beta.f32 * (count > 0 ? widen(place[0]) : 0);
        pair[1] += c_.beta.f32 * (count > 1 ? widen(place[1]) : 0);
      });
    }
    if (c_.bias_axis == Bias::kColumn) {
      add_column_bias(column, piece);
    } else if (c_.bias_axis == Bias::kRow) {
#pragma unroll
      for (int i = 0; i < 16; ++i) piece[i] += widen(bias_[group() + i % 4 / 2 * 8]);
    }
    if (c_.activation != Activation::kNone) activate_inline(c_.activation, piece);
  }

  const Output& c_;
  const T* bias_;
  T* first_;
  int rows_, columns_;  // from this lane's first row, and the tile's first column, to C's edge
  bool whole_chunks_;
  MisalignedRow misaligned_[2];
};

// `corner` is that of this warp's rows.
template <int kTileN>
GD_DEVICE void store_warp(const Schedule<kTileN>& schedule, const Tile& corner, int warp,
                          const float (&sums)[kTileN / 2]) {
  const WarpgroupArguments& arguments = schedule.arguments;
  const Product& product = arguments.product;
  if (corner.row >= static_cast<int>(product.a.side)) return;
  const int columns = least(static_cast<int>(product.b.side) - corner.column, kTileN);
  const int pieces = (columns + kWarpgroupPiece - 1) / kWarpgroupPiece;
  const bool split = arguments.splits.value > 1;
  const Exchange exchange(arguments, warp, kTileN / kWarpgroupPiece);
  Piece piece;
  if (split) {
    int owned = 0;
#pragma unroll 1
    for (int index = 0; index < pieces; ++index) {
      take_piece(sums, index, piece);
      exchange.send(index, schedule.split, piece);
      if (exchange.owner(index) == schedule.split) ++owned;
    }
    exchange.await(owned);
  }
  if (product.c.bias_axis != Bias::kNone) {
    await_copies();
    __syncwarp();
  }
  as_output_type<float>(product.c.type, nullptr, [&]<class T>(T* /*type*/) {
    Target<T> target(product, corner, staged_bias<kTileN>(arguments, warp));
    if constexpr (sizeof(T) == 2) {
      if (!split && target.is_plain()) return target.store_all(sums);
    }
#pragma unroll 1
    for (int index = 0; index < pieces; ++index) {
      if (!split) {
        take_piece(sums, index, piece);
      } else if (exchange.owner(index) == schedule.split) {
        exchange.add_parts(index, piece);
      } else {
        continue;
      }
      target.store(index * kWarpgroupPiece, piece, split || index == 0, split || index == pieces - 1);
    }
  });
}

}  // namespace gd::cuda
