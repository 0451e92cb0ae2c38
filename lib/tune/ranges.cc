#include "tune/ranges.h"

#include <algorithm>
#include <bit>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/problem.h"
#include "core/status.h"

namespace gd {
namespace {

constexpr size_t kMaxPoints = 64;
constexpr size_t kSizeFields = 4;

using Axis = std::vector<std::string>;

// Winners change with a size's order of magnitude, and prediction fills in between.
absl::StatusOr<Axis> points_of(const std::string& range) {
  const std::pair<std::string, std::string> ends = absl::StrSplit(range, absl::MaxSplits("..", 1));
  uint64_t low = 0, high = 0;
  if (!absl::SimpleAtoi(ends.first, &low) || !absl::SimpleAtoi(ends.second, &high) || low < 1 || low > high ||
      high > kMaxSize) {
    return absl::InvalidArgumentError(
        absl::StrCat("\"", range, "\" is no range: write the least size and the greatest, such as 1..512"));
  }
  Axis points = {absl::StrCat(low)};
  for (uint64_t size = std::bit_ceil(low + 1); size < high; size *= 2) points.push_back(absl::StrCat(size));
  if (high > low) points.push_back(absl::StrCat(high));
  return points;
}

// Keeps the ends, and every other point between them.
void thin(Axis& axis) {
  Axis kept;
  for (size_t i = 0; i + 1 < axis.size(); i += 2) kept.push_back(axis[i]);
  kept.push_back(axis.back());
  axis = std::move(kept);
}

size_t count_points(const std::vector<Axis>& axes) {
  size_t count = 1;
  for (const Axis& axis : axes) count *= axis.size();
  return count;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> expand_ranges(const std::vector<std::string>& fields) {
  std::vector<Axis> axes;
  for (const std::string& field : fields) {
    Axis axis = {field};
    if (axes.size() < kSizeFields && absl::StrContains(field, "..")) {
      GD_ASSIGN_OR_RETURN(axis, points_of(field));
    }
    axes.push_back(std::move(axis));
  }
  while (count_points(axes) > kMaxPoints) thin(*std::ranges::max_element(axes, {}, &Axis::size));

  std::vector<std::string> texts(count_points(axes));
  size_t run = texts.size();  // how many points in a row share this axis's value
  for (const Axis& axis : axes) {
    run /= axis.size();
    for (size_t i = 0; i < texts.size(); ++i)
      absl::StrAppend(&texts[i], &axis == axes.data() ? "" : ",", axis[i / run % axis.size()]);
  }
  return texts;
}

}  // namespace gd
