// Covers a block of C with calls of microkernels.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cpu/kernel_table.h"

namespace gd::cpu {

// Up to this many rows, fetching B takes about as long as multiplying by it.
inline constexpr int64_t kFewRows = 16;

struct Range {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
  // Up to `size` of it.
  Range from(int64_t first, int64_t size) const { return {first, std::min(first + size, end)}; }
  bool contains(int64_t index) const { return index >= begin && index < end; }
};

struct Matrix {
  char* data;
  int64_t stride;
};

// Cuts `columns` into runs of equal tiles, the widest first: visit(first column, tiles, vectors, last lanes).
template <class Visit>
void for_each_column_run(const KernelSet& set, int64_t mr, int64_t nr, int64_t columns, Visit visit) {
  const auto width = static_cast<uint32_t>(nr), lanes = static_cast<uint32_t>(set.lanes);
  const uint32_t whole = static_cast<uint32_t>(columns) / width;
  if (whole > 0) visit(0, whole, width / lanes, lanes);
  for (int64_t column = whole * nr; column < columns;) {
    int vectors = (static_cast<uint32_t>(columns - column) + lanes - 1) / lanes;
    while (set.tiles[mr - 1][vectors - 1] == nullptr) --vectors;
    visit(column, 1, vectors, std::min<int64_t>(lanes, columns - column - (vectors - 1) * lanes));
    column += vectors * lanes;
  }
}

// In which direction a block's tiles are taken. A core fetches several tiles past where it writes, and would
// take them from the task that owns them. An inward course goes from the start to the middle and then from
// the end, so that it overruns only its own tiles.
enum class Course : uint8_t { kForward, kBackward, kRowsInward, kColumnsInward };

// The order in which a task takes `count` parts of C, each of `bytes`: forward, but for the last few.
class Route {
 public:
  Route(int64_t count, int64_t bytes)
      : count_(count), turn_(std::max(count / 2, count - 1 - kOverrunBytes / std::max<int64_t>(bytes, 1))) {}

  int64_t part_at(int64_t place) const { return place < turn_ ? place : count_ - 1 - (place - turn_); }
  bool is_backward(int64_t part) const { return part >= turn_; }

 private:
  // Reading backward is slower, so it turns no sooner than it must.
  static constexpr int64_t kOverrunBytes = 192 << 10;

  int64_t count_, turn_;
};

// C = alpha A B + beta C, with the operands as the kernels read them.
struct BlockProduct {
  const char *a, *b;
  Matrix c;
  int64_t rows, columns, depth;
  double alpha, beta;
  int64_t prefetch = 0;  // unless rows are few, only the tiles that read B first prefetch it
  Lookahead* lookahead = nullptr;
  Course course = Course::kForward;
};

struct Tiling {
  const KernelSet* set = nullptr;
  int64_t mr = 0, nr = 0;
  // 0 keeps a tile's rows of A while B goes by, and 1 does the opposite. 2 also takes a tile's columns from
  // far apart, so that each leads on into the next tile's and B is read in a few long streams.
  int64_t order = 0;
  Sweep strides{};  // of A and B

  void multiply(const BlockProduct& block) const;
};

}  // namespace gd::cpu
