#include "report/difference.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gd {
namespace {

// Only the parameters that differ, if the configs have the same ones.
std::string config_change(const std::string& before, const std::string& after) {
  const absl::StatusOr<Config> x = parse_config(before), y = parse_config(after);
  const auto same_name = [](const auto& a, const auto& b) { return a.first == b.first; };
  if (!x.ok() || !y.ok()) return absl::StrCat(before, " -> ", after);
  if (x->strategy != y->strategy || !std::ranges::equal(x->params, y->params, same_name))
    return absl::StrCat(x->strategy, " -> ", after);
  std::string text = x->strategy;
  for (const auto& [name, value] : x->params) {
    if (value != y->get(name)) absl::StrAppend(&text, " ", name, "=", value, "->", y->get(name));
  }
  return text;
}

std::optional<Change> classify(const Difference& row, double tolerance) {
  if (row.before == nullptr) return Change::kAdded;
  if (row.after == nullptr) return Change::kRemoved;
  const double ratio = row.time_ratio();
  if (ratio > 1 + tolerance) return Change::kSlower;
  if (ratio > 0 && ratio * (1 + tolerance) < 1) return Change::kFaster;
  return row.details().empty() ? std::nullopt : std::optional(Change::kChanged);
}

auto key_of(const Device& d, const Winner& w) {
  return std::tie(d.backend, d.name, d.family, d.features, w.problem, w.threads, w.source);
}

}  // namespace

const char* to_string(Change change) {
  constexpr const char* kNames[] = {"slower", "faster", "changed", "added", "removed"};
  return kNames[static_cast<int>(change)];
}

double Difference::time_ratio() const {
  const bool comparable =
      before != nullptr && after != nullptr && before->cold == after->cold && before->time_ms > 0;
  return comparable ? after->time_ms / before->time_ms : 0;
}

std::string Difference::details() const {
  if (before == nullptr || after == nullptr) return either().config;
  std::vector<std::string> parts;
  if (before->config != after->config) parts.push_back(config_change(before->config, after->config));
  if (before->version != after->version)
    parts.push_back(absl::StrCat("version ", before->version, " -> ", after->version));
  if (before->cold != after->cold) parts.emplace_back(after->cold ? "warm -> cold" : "cold -> warm");
  return absl::StrJoin(parts, "; ");
}

Differences compare_winners(std::span<const DeviceWinners> before, std::span<const DeviceWinners> after,
                            double tolerance) {
  std::map<decltype(key_of({}, {})), Difference> pairs;
  const auto enter = [&](std::span<const DeviceWinners> devices, const Winner* Difference::*side) {
    for (const auto& [device, winners] : devices) {
      for (const Winner& winner : winners) {
        pairs.try_emplace(key_of(device, winner), Difference{.device = &device}).first->second.*side =
            &winner;
      }
    }
  };
  enter(before, &Difference::before);
  enter(after, &Difference::after);

  Differences differences;
  for (auto& [key, row] : pairs) {
    if (const std::optional<Change> change = classify(row, tolerance)) {
      row.change = *change;
      differences.rows.push_back(row);
    } else {
      ++differences.same;
    }
  }
  std::ranges::stable_sort(differences.rows, {}, [](const Difference& row) {
    return std::pair(row.change, row.change <= Change::kFaster ? -std::abs(std::log(row.time_ratio())) : 0);
  });
  return differences;
}

}  // namespace gd
