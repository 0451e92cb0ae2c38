// The tables of db/tables, built into the library.
#pragma once

#include <span>
#include <string_view>

namespace gd {

struct ShippedTable {
  std::string_view name;
  std::string_view text;  // for parse_winner_table
};

std::span<const ShippedTable> shipped_tables();

}  // namespace gd
