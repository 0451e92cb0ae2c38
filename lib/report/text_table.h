// Text for a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gd {

class TextTable {
 public:
  // A heading that begins with '>' gives a right-aligned column.
  explicit TextTable(std::vector<std::string> headings);

  void add(std::vector<std::string> cells);
  std::string str(std::string_view indent = "") const;

 private:
  std::vector<bool> right_aligned_;
  std::vector<std::vector<std::string>> rows_;
};

// Four significant digits, and never an exponent: 23.60, 0.01520, 1432.
std::string format_figure(double value);

// `1 run`, `2 runs`
std::string count_of(int64_t count, std::string_view noun);

// With control characters replaced, so that a name from a file cannot drive the terminal.
std::string printable(std::string_view text);

}  // namespace gd
