// Vectors as the compiler knows them, and the operations that are alike on every instruction set.
//
// Everything in kernels/ and isa/ is compiled once for each instruction set, so it lives in an unnamed
// namespace and calls no inline function from elsewhere: the linker might keep the widest copy for everyone.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#define GD_INLINE __attribute__((always_inline)) inline
#define GD_INLINE_LAMBDA __attribute__((always_inline))
#define GD_UNROLL _Pragma("GCC unroll 32")

namespace gd::cpu {
namespace {

template <class T, int Lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Lanes * sizeof(T))));
};
template <class T, int Lanes>
using Vec = typename VectorOf<T, Lanes>::type;

template <class V>
using ElementOf = std::remove_cvref_t<decltype(V{}[0])>;
template <class V>
constexpr int kLanesOf = sizeof(V) / sizeof(ElementOf<V>);

template <int Bytes>
using Unsigned = std::conditional_t<
    Bytes == 1, uint8_t,
    std::conditional_t<Bytes == 2, uint16_t, std::conditional_t<Bytes == 4, uint32_t, uint64_t>>>;

template <class T>
GD_INLINE constexpr T least(T a, T b) {
  return a < b ? a : b;
}

template <class To, class From>
GD_INLINE To as(From from) {
  return __builtin_bit_cast(To, from);
}

template <class V>
GD_INLINE V load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
GD_INLINE void store(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <class V>
GD_INLINE V broadcast(ElementOf<V> value) {
  return value - V{};
}

// Short of registers, GCC would rather load a value again for each use than keep it.
template <class V>
GD_INLINE V in_register(V value) {
#ifdef __AVX__
  asm("" : "+v"(value));
#endif
  return value;
}

// Hides where a pointer came from. GCC would else work out a whole tile's addresses first and spill them,
// and after each loop count its steps to find where the pointer has got to.
template <class T>
GD_INLINE T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

// Gives the pointer, and moves it on.
template <class T>
GD_INLINE T* step_over(T*& pointer, int64_t stride) {
  T* const before = opaque(pointer);
  pointer = before + stride;
  return before;
}

template <int Lanes>
GD_INLINE constexpr Vec<int32_t, Lanes> lane_numbers() {
  return []<int... Lane>(std::integer_sequence<int, Lane...>) { return Vec<int32_t, Lanes>{Lane...}; }
  (std::make_integer_sequence<int, Lanes>{});
}

// Copies fewer than 2 * Piece bytes, in multiples of Unit, without a loop or a call.
template <int Piece, int Unit>
GD_INLINE void copy_short(char* to, const char* from, int bytes) {
  if constexpr (Piece >= Unit) {
    if (bytes & Piece) {
      __builtin_memcpy(to, from, Piece);
      to += Piece;
      from += Piece;
    }
    copy_short<Piece / 2, Unit>(to, from, bytes);
  }
}

// Reads and writes a vector's first lanes and touches no other memory, for hardware without masks.
template <class V>
class PiecewiseLanes {
 public:
  GD_INLINE explicit PiecewiseLanes(int lanes) : bytes_(lanes * kUnit) {}

  GD_INLINE V load(const char* from) const {
    if (bytes_ == sizeof(V)) return cpu::load<V>(from);
    V value{};
    copy_short<sizeof(V) / 2, kUnit>(reinterpret_cast<char*>(&value), from, bytes_);
    return value;
  }

  GD_INLINE void store(char* to, V value) const {
    if (bytes_ == sizeof(V)) return cpu::store(to, value);
    store_pieces<sizeof(V) / 2>(to, value);
  }

 private:
  static constexpr int kUnit = sizeof(ElementOf<V>);

  template <int Piece, class Rest>
  GD_INLINE void store_pieces(char* to, Rest rest) const {
    if constexpr (Piece >= kUnit) {
      using Half = std::conditional_t<(Piece > 8), Vec<uint64_t, (Piece + 7) / 8>, Unsigned<Piece>>;
      Half half = cpu::load<Half>(&rest);
      if (bytes_ & Piece) {
        cpu::store(to, half);
        to += Piece;
        half = cpu::load<Half>(reinterpret_cast<const char*>(&rest) + Piece);
      }
      store_pieces<Piece / 2>(to, half);
    }
  }

  int bytes_;
};

// Each lane of the result is lane Source(its number) of a and b laid end to end.
template <auto Source, class V, int... Lane>
GD_INLINE V pick_lanes(V a, V b, std::integer_sequence<int, Lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Source(Lane)...);
#else
  using Index = Unsigned<sizeof(ElementOf<V>)>;
  return __builtin_shuffle(a, b,
                           Vec<Index, kLanesOf<V>>{std::integral_constant<Index, Source(Lane)>::value...});
#endif
}

template <int Unit, int Span, int Odd, int Lanes>
constexpr int unzip_source(int lane) {
  const int in_half = lane % (Span / 2);
  return (lane % Span < Span / 2 ? 0 : Lanes) + lane / Span * Span + (in_half / Unit * 2 + Odd) * Unit +
         in_half % Unit;
}

// In each run of Span lanes: the even (or odd) groups of Unit lanes of a, then those of b.
template <int Unit, int Span, int Odd, class V>
GD_INLINE V unzip(V a, V b) {
  return pick_lanes<unzip_source<Unit, Span, Odd, kLanesOf<V>>>(
      a, b, std::make_integer_sequence<int, kLanesOf<V>>{});
}

template <int Upper, int Lanes>
constexpr int zip_source(int lane) {
  return lane % 2 * Lanes + Upper * Lanes / 2 + lane / 2;
}

// The lower (or upper) halves of a and b, lane by lane in turn.
template <int Upper, class V>
GD_INLINE V zip(V a, V b) {
  return pick_lanes<zip_source<Upper, kLanesOf<V>>>(a, b, std::make_integer_sequence<int, kLanesOf<V>>{});
}

// Shuffles are cheapest within 16-byte blocks or of whole blocks, so what follows works in those two stages.
template <class V>
constexpr int kBlockLanes = least<int>(kLanesOf<V>, 16 / sizeof(ElementOf<V>));

template <int Unit, int Span, class V>
GD_INLINE void transpose_groups(V* rows) {
  constexpr int kSize = Span / Unit;
  if constexpr (kSize > 1) {
    GD_UNROLL for (int round = 1; round < kSize; round *= 2) {
      V before[kSize];
      GD_UNROLL for (int i = 0; i < kSize; ++i) before[i] = rows[i * Unit];
      GD_UNROLL for (int i = 0; i < kSize / 2; ++i) {
        rows[i * Unit] = unzip<Unit, Span, 0>(before[2 * i], before[2 * i + 1]);
        rows[(i + kSize / 2) * Unit] = unzip<Unit, Span, 1>(before[2 * i], before[2 * i + 1]);
      }
    }
  }
}

// Transposes as many vectors as one has lanes.
template <class V>
GD_INLINE void transpose(V* rows) {
  constexpr int kBlock = kBlockLanes<V>;
  GD_UNROLL for (int i = 0; i < kLanesOf<V>; i += kBlock) transpose_groups<1, kBlock>(rows + i);
  GD_UNROLL for (int i = 0; i < kBlock; ++i) transpose_groups<kBlock, kLanesOf<V>>(rows + i);
}

// Afterwards the Count vectors hold lane 0 of each, then lane 1 of each, and so on.
template <int Count, class V>
GD_INLINE void interleave(V* vectors) {
  GD_UNROLL for (int round = 1; round < Count; round *= 2) {
    V before[Count];
    GD_UNROLL for (int i = 0; i < Count; ++i) before[i] = vectors[i];
    GD_UNROLL for (int i = 0; i < Count / 2; ++i) {
      vectors[2 * i] = zip<0>(before[i], before[i + Count / 2]);
      vectors[2 * i + 1] = zip<1>(before[i], before[i + Count / 2]);
    }
  }
}

// Adds up each run of Run lanes in Count vectors. Afterwards the array begins with the totals, in order.
template <int Count, int Run, class V>
GD_INLINE void add_runs(V* vectors) {
  if constexpr (Run > 1) {
    GD_UNROLL for (int i = 0; i < Count; i += 2) {
      const V a = vectors[i], b = vectors[least(i + 1, Count - 1)];
      vectors[i / 2] = unzip<1, kLanesOf<V>, 0>(a, b) + unzip<1, kLanesOf<V>, 1>(a, b);
    }
    add_runs<(Count + 1) / 2, Run / 2>(vectors);
  }
}

template <int First, class V, int... Lane>
GD_INLINE auto lanes_from(V v, std::integer_sequence<int, Lane...>) {
#if __has_builtin(__builtin_shufflevector)
  return __builtin_shufflevector(v, v, (First + Lane)...);
#else  // GCC before 12
  return Vec<ElementOf<V>, sizeof...(Lane)>{v[First + Lane]...};
#endif
}

// The index-th Piece of vectors that lie end to end. The index must be a constant once it is inlined.
template <class Piece, int Place = 0, class V>
GD_INLINE Piece piece_of(const V* vectors, int index) {
  constexpr int kLanes = kLanesOf<Piece>, kPieces = kLanesOf<V> / kLanes;
  if constexpr (Place + 1 < kPieces) {
    if (index % kPieces != Place) return piece_of<Piece, Place + 1>(vectors, index);
  }
  return lanes_from<Place * kLanes>(vectors[index / kPieces], std::make_integer_sequence<int, kLanes>{});
}

// Adds up each of Count vectors. Afterwards the array begins with their totals, one a lane, in order.
template <int Count, int Done = 1, class V>
GD_INLINE void add_lanes(V* vectors) {
  if constexpr (Done < kLanesOf<V>) {
    constexpr int kUnit = Done < kBlockLanes<V> ? 1 : kBlockLanes<V>;
    constexpr int kSpan = Done < kBlockLanes<V> ? kBlockLanes<V> : kLanesOf<V>;
    GD_UNROLL for (int i = 0; i < Count; i += 2) {
      const V a = vectors[i], b = vectors[least(i + 1, Count - 1)];
      vectors[i / 2] = unzip<kUnit, kSpan, 0>(a, b) + unzip<kUnit, kSpan, 1>(a, b);
    }
    add_lanes<(Count + 1) / 2, Done * 2>(vectors);
  }
}

}  // namespace
}  // namespace gd::cpu
