// Packing: every operand, type and layout goes through a routine that copies or one that transposes. They
// move words, a word being the Group elements of K that one lane takes in one step, and convert as they load.
#pragma once

#include "backends/cpu/kernel_table.h"
#include "backends/cpu/kernels/convert.h"

namespace gd::cpu {
namespace {

template <class From, class To, int Group, int Lanes>
struct WordReader {
  using Elements = Vec<Stored<From>, Lanes * Group>;

  static constexpr int kWordBytes = Group * sizeof(To);
  // x86 has better shuffles for floats.
  using Words = Vec<std::conditional_t<kWordBytes == 4, float, Unsigned<kWordBytes>>, Lanes>;
  static constexpr int kFromBytes = sizeof(From), kGroup = Group, kLanes = Lanes;

  // Consecutive words of one line, from `count` elements. Whole promises that no lane is missing.
  template <bool Whole>
  static GD_INLINE Words along_k(const char* from, int count) {
    return as<Words>(
        convert<To, From>(Whole ? load<Elements>(from) : FirstLanes<Elements>(count).load(from)));
  }

  // The same word of `lines` neighbouring lines, of which `depth` elements exist.
  template <bool Whole>
  static GD_INLINE Words across_k(const char* from, int64_t stride, int lines, int64_t depth) {
    if constexpr (Group == 1) {
      return along_k<Whole>(from, lines);
    } else {
      using Bits = Vec<Unsigned<sizeof(From)>, Lanes>;
      using Word = Unsigned<Group * sizeof(From)>;
      Vec<Word, Lanes> words{};
      GD_UNROLL for (int i = 0; i < Group; ++i, from += stride) {
        if (!Whole && i >= depth) break;
        const Bits bits = Whole ? load<Bits>(from) : FirstLanes<Bits>(lines).load(from);
        words |= extend<Word>(bits) << (8 * i * sizeof(From));
      }
      return as<Words>(convert<To, From>(as<Elements>(words)));
    }
  }
};

// Rows from a source that is contiguous along K.
template <class Reader>
void copy_to_rows(const char* from, int64_t from_stride, int64_t lines, int64_t k, char* to,
                  int64_t to_stride) {
  constexpr int kDepth = Reader::kLanes * Reader::kGroup;
  for (; lines > 0; --lines, from += from_stride, to += to_stride) {
    const char* in = from;
    char* out = to;
    int64_t left = k;
    for (; left >= kDepth; left -= kDepth, in += kDepth * Reader::kFromBytes) {
      store(out, Reader::template along_k<true>(in, kDepth));
      out += sizeof(typename Reader::Words);
    }
    if (left > 0) store(out, Reader::template along_k<false>(in, left));
  }
}

// Panels from a source that is contiguous across its lines, which is read in the order of its addresses.
template <class Reader>
void copy_to_panels(const char* from, int64_t from_stride, int64_t lines, int64_t k, char* to,
                    int64_t to_stride) {
  constexpr int kLanes = Reader::kLanes, kGroup = Reader::kGroup;
  for (; k > 0; k -= kGroup, from += kGroup * from_stride, to += sizeof(typename Reader::Words)) {
    const char* in = from;
    char* out = to;
    int64_t left = lines;
    for (; left >= kLanes && k >= kGroup;
         left -= kLanes, in += kLanes * Reader::kFromBytes, out += to_stride) {
      store(out, Reader::template across_k<true>(in, from_stride, kLanes, kGroup));
    }
    for (; left > 0; left -= kLanes, in += kLanes * Reader::kFromBytes, out += to_stride) {
      store(out, Reader::template across_k<false>(in, from_stride, least<int64_t>(left, kLanes), k));
    }
  }
}

// One square of words: `lines` lines of `depth` elements.
template <class Reader, bool ToPanels, bool Whole>
GD_INLINE void transpose_square(const char* from, int64_t from_stride, int lines, int depth, char* to,
                                int64_t to_stride) {
  constexpr int kLanes = Reader::kLanes, kGroup = Reader::kGroup;
  typename Reader::Words square[kLanes];
  GD_UNROLL for (int i = 0; i < kLanes; ++i, from += ToPanels ? from_stride : kGroup * from_stride) {
    if (!Whole && (ToPanels ? i >= lines : i * kGroup >= depth)) {
      square[i] = typename Reader::Words{};
    } else if constexpr (ToPanels) {
      square[i] = Reader::template along_k<Whole>(from, depth);
    } else {
      square[i] = Reader::template across_k<Whole>(from, from_stride, lines, depth - i * kGroup);
    }
  }
  transpose(square);
  GD_UNROLL for (int i = 0; i < kLanes; ++i, to += ToPanels ? sizeof square[0] : to_stride) {
    if (Whole || (ToPanels ? i * kGroup < depth : i < lines)) store(to, square[i]);
  }
}

// Panels from a source that is contiguous along K, or rows from one that is not.
template <class Reader, bool ToPanels>
void transpose_to(const char* from, int64_t from_stride, int64_t lines, int64_t k, char* to,
                  int64_t to_stride) {
  constexpr int kLanes = Reader::kLanes, kDepth = kLanes * Reader::kGroup;
  constexpr int kBytes = sizeof(typename Reader::Words);
  // The inner loop follows the source's addresses.
  const int64_t outer_end = ToPanels ? lines : k, inner_end = ToPanels ? k : lines;
  constexpr int kOuter = ToPanels ? kLanes : kDepth, kInner = ToPanels ? kDepth : kLanes;
  for (int64_t outer = 0; outer < outer_end; outer += kOuter, to += ToPanels ? to_stride : kBytes) {
    char* out = to;
    for (int64_t inner = 0; inner < inner_end;
         inner += kInner, out += kLanes * (ToPanels ? kBytes : to_stride)) {
      const char* in = from + outer * from_stride + inner * Reader::kFromBytes;
      const int height = least<int64_t>(lines - (ToPanels ? outer : inner), kLanes);
      const int depth = least<int64_t>(k - (ToPanels ? inner : outer), kDepth);
      if (height == kLanes && depth == kDepth) {
        transpose_square<Reader, ToPanels, true>(in, from_stride, height, depth, out, to_stride);
      } else {
        transpose_square<Reader, ToPanels, false>(in, from_stride, height, depth, out, to_stride);
      }
    }
  }
}

// Folded panels from a source that is contiguous across its lines. Fold vectors of it make a step of as many
// panels.
template <class Reader, int Fold>
void copy_to_folded(const char* from, int64_t from_stride, int64_t lines, int64_t k, char* to,
                    int64_t to_stride) {
  using Words = typename Reader::Words;
  constexpr int kLanes = Reader::kLanes, kGroup = Reader::kGroup;
  for (int64_t line = 0; line < lines; line += kLanes, to += Fold * to_stride) {
    const int width = least<int64_t>(lines - line, kLanes);
    const char* in = from + line * Reader::kFromBytes;
    char* out = to;
    for (int64_t left = k; left > 0; out += sizeof(Words)) {
      Words words[Fold];
      GD_UNROLL for (int i = 0; i < Fold; ++i, left -= kGroup, in += kGroup * from_stride) {
        words[i] = left > 0 ? Reader::template across_k<false>(in, from_stride, width, left) : Words{};
      }
      interleave<Fold>(words);
      GD_UNROLL for (int i = 0; i < Fold; ++i) {
        if (i * (kLanes / Fold) < width) store(out + i * to_stride, words[i]);
      }
    }
  }
}

// Folded panels from a source that is contiguous along K. A vector of each of a panel's lines makes as many
// steps.
template <class Reader, int Fold>
void transpose_to_folded(const char* from, int64_t from_stride, int64_t lines, int64_t k, char* to,
                         int64_t to_stride) {
  using Words = typename Reader::Words;
  constexpr int kLines = Reader::kLanes / Fold, kDepth = Reader::kLanes * Reader::kGroup;
  for (; lines > 0; lines -= kLines, from += kLines * from_stride, to += to_stride) {
    for (int64_t done = 0; done < k; done += kDepth) {
      const int depth = least<int64_t>(k - done, kDepth);
      const char* in = from + done * Reader::kFromBytes;
      Words square[Reader::kLanes];
      GD_UNROLL for (int i = 0; i < kLines; ++i, in += from_stride) {
        square[i * Fold] = i < lines ? Reader::template along_k<false>(in, depth) : Words{};
      }
      transpose_groups<Fold, Reader::kLanes>(square);
      char* out = to + done / kDepth * kLines * sizeof(Words);
      GD_UNROLL for (int i = 0; i < kLines; ++i) {
        if (i * Fold * Reader::kGroup < depth) store(out + i * sizeof(Words), square[i * Fold]);
      }
    }
  }
}

}  // namespace
}  // namespace gd::cpu
