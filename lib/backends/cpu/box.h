// The part of a blocked product that one task owns, and the order in which it is computed.
#pragma once

#include <cstdint>
#include <utility>

#include "backends/cpu/blocking.h"
#include "core/arithmetic.h"

namespace gd::cpu {

// A part of one item's C.
struct Block {
  int64_t item;
  Range rows, columns;
};

// A block of B, and the band of rows that it multiplies.
struct Pass : Block {
  Range ks;
};

// A box is made of strips. Each is the passes that finish one band of one block of columns.
class Box {
 public:
  Range items, rows, columns, ks;
  int64_t k_part;

  Box(const Blocking& blocking, uint32_t task) : blocking_(blocking) {
    const auto next_index = [&](const Split& split) -> int64_t {
      if (split.parts == 1) return 0;
      const auto parts = static_cast<uint32_t>(split.parts);
      return std::exchange(task, task / parts) % parts;
    };
    rows = blocking.m.part(next_index(blocking.m));
    columns = blocking.n.part(next_index(blocking.n));
    k_part = next_index(blocking.k);
    ks = blocking.k.part(k_part);
    items = blocking.batch.part(task);
  }

  int64_t strips() const { return bands() * column_blocks() * items.size(); }

  // A strip has a pass even if K is 0, to scale C.
  Pass first_pass(int64_t strip) const {
    Pass pass{{items.begin, rows.from(rows.begin, blocking_.band), columns.from(columns.begin, blocking_.nc)},
              ks.from(ks.begin, blocking_.kc)};
    if (strip == 0) return pass;
    pass.rows = rows.from(rows.begin + strip % bands() * blocking_.band, blocking_.band);
    pass.columns =
        columns.from(columns.begin + strip / bands() % column_blocks() * blocking_.nc, blocking_.nc);
    pass.item += strip / bands() / column_blocks();
    return pass;
  }

  // K moves fastest, then the bands, the columns and the items. False after the last pass.
  bool advance(Pass& pass) const {
    const auto wraps = [](Range& range, int64_t size, Range within) {
      const bool ended = range.end == within.end;
      range = within.from(ended ? within.begin : range.end, size);
      return ended;
    };
    return !(wraps(pass.ks, blocking_.kc, ks) && wraps(pass.rows, blocking_.band, rows) &&
             wraps(pass.columns, blocking_.nc, columns) && ++pass.item == items.end);
  }

  // What follows is for a task that ends by walking away from the next task's part of C.

  // The item that it takes in place of this one.
  int64_t turned_item(const Product& p, int64_t item) const {
    return items.begin + item_route(p).part_at(item - items.begin);
  }

  // The block of the pass's rows that it takes in place of the one at `row`, and that block's course.
  std::pair<int64_t, Course> turned_rows(const Product& p, const Pass& pass, int64_t row) const {
    if (blocking_.n.parts > 1) {
      if (pass.columns.end < columns.end) return {row, Course::kForward};
      return {row, pass.columns.begin > columns.begin ? Course::kBackward : Course::kColumnsInward};
    }
    const int64_t mc = blocking_.mc;
    const int64_t blocks = ceil_div(pass.rows.size(), mc), place = (row - pass.rows.begin) / mc;
    if (items.size() > 1) {
      if (!item_route(p).is_backward(pass.item - items.begin)) return {row, Course::kForward};
      return {pass.rows.begin + (blocks - 1 - place) * mc, Course::kBackward};
    }
    if (blocks == 1) return {row, Course::kRowsInward};
    const Route route(blocks, mc * p.c_row);
    const int64_t block = route.part_at(place);
    return {pass.rows.begin + block * mc, route.is_backward(block) ? Course::kBackward : Course::kForward};
  }

 private:
  int64_t bands() const { return ceil_div(rows.size(), blocking_.band); }
  int64_t column_blocks() const { return ceil_div(columns.size(), blocking_.nc); }
  Route item_route(const Product& p) const { return {items.size(), p.c_item}; }

  const Blocking& blocking_;
};

}  // namespace gd::cpu
