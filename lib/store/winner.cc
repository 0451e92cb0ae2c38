#include "store/winner.h"

#include <algorithm>
#include <tuple>

namespace gd {

std::span<const Winner> DeviceWinners::find(std::string_view problem) const {
  return std::ranges::equal_range(winners, problem, {},
                                  [](const Winner& winner) -> std::string_view { return winner.problem; });
}

void DeviceWinners::sort() {
  std::ranges::stable_sort(winners, {},
                           [](const Winner& w) { return std::tie(w.problem, w.threads, w.source); });
}

}  // namespace gd
