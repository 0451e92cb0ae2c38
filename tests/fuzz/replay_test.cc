// Runs each target without libFuzzer: on its kept inputs, and on seeded changes to them.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "fuzz/targets.h"
#include "store/file.h"
#include "support/cases.h"
#include "support/scale.h"

namespace gd::fuzz {

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

namespace {

// Sizes and times are where most faults lie, so most changes put an extreme in a number's place.
std::string changed(std::string input, testing::Dice& dice) {
  constexpr char kDigits[] = "0123456789";
  const size_t at = dice.between(0, std::ssize(input) - 1), number = input.find_first_of(kDigits, at);
  if (dice.one_in(10)) return input.substr(0, at);
  if (number == input.npos || dice.one_in(3)) return input.replace(at, 1, 1, static_cast<char>(dice.bits()));
  return input.replace(number, input.find_first_not_of(kDigits, number) - number,
                       dice.among({"0", "-1", "1", "17", "2147483648", "1099511627776", "9223372036854775807",
                                   "1e308", "1e-320", "NaN", ""}));
}

class Replay : public ::testing::TestWithParam<Target> {};

TEST_P(Replay, KeepsItsPromises) {
  const std::filesystem::directory_iterator folder(std::string(GD_FUZZ_INPUTS "/") + GetParam().name);
  std::vector<std::string> inputs;
  for (const std::filesystem::path& path : std::set<std::filesystem::path>(begin(folder), end(folder))) {
    GetParam().run(inputs.emplace_back(read_file(path, 1 << 20).value()));
  }
  ASSERT_FALSE(inputs.empty());

  testing::Dice dice(testing::seed());
  for (int64_t round = 0; round < testing::scaled(500); ++round) {
    std::string input = inputs[round % inputs.size()];
    for (int64_t count = dice.between(1, 3); count > 0 && !input.empty(); --count)
      input = changed(std::move(input), dice);
    GetParam().run(input);
  }
}

INSTANTIATE_TEST_SUITE_P(All, Replay, ::testing::ValuesIn(targets().begin(), targets().end()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace gd::fuzz
