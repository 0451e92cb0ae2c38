// Turns the axes that the user gave into the points of a sweep.
#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/status.h"
#include "report/sweep.h"

namespace gd {
namespace {

// One value of each axis that was given.
class Setting {
 public:
  Setting with(const std::string& axis, const std::string& value) const {
    Setting longer = *this;
    longer.values_[axis] = value;
    return longer;
  }

  std::string get(const std::string& axis, const std::string& absent) const {
    const auto found = values_.find(axis);
    return found == values_.end() ? absent : found->second;
  }

  absl::StatusOr<SweepPoint> point() const {
    const std::string size = get("size", "");
    const std::string precision = get("precision", "exact");
    const std::string words = get("words", "none");
    SweepPoint point{.strategy = get("strategy", "auto"), .cache = get("cache", "auto")};
    GD_ASSIGN_OR_RETURN(
        point.problem,
        parse_problem(absl::StrJoin(
            {get("m", size), get("n", size), get("k", size), get("batch", "1"), get("dtype", "f32"),
             get("layout", "NN") + (precision == "exact" ? "" : "," + precision) +
                 (words == "none" ? "" : "," + absl::StrReplaceAll(words, {{"+", ","}}))},
            ",")));
    point.threads = std::stoi(get("threads", "0"));
    return point;
  }

 private:
  std::map<std::string, std::string> values_;
};

// A mistyped value must be an error, and not pass for a combination that means nothing.
absl::StatusOr<std::string> canonical_value(const std::string& axis, const std::string& text) {
  const std::string value = absl::AsciiStrToLower(text);
  const auto wrong = [&](const char* wanted) {
    return absl::InvalidArgumentError(absl::StrFormat("--%s has \"%s\", but takes %s", axis, text, wanted));
  };
  if (is_numeric_axis(axis)) {
    int number = 0;
    if (!absl::SimpleAtoi(value, &number) || number < 1) return wrong("whole numbers from 1 to 2^31 - 1");
    return absl::StrCat(number);
  }
  if (axis == "dtype") {
    GD_ASSIGN_OR_RETURN(const DType type, parse_dtype(value));
    return std::string(to_string(type));
  }
  if (axis == "layout") {
    if (value != "nn" && value != "nt" && value != "tn" && value != "tt") return wrong("NN, NT, TN or TT");
    return absl::AsciiStrToUpper(value);
  }
  if (axis == "precision" && value != "exact" && value != "tf32" && value != "acc=f16")
    return wrong("exact, tf32 or acc=f16");
  if (axis == "cache" && value != "warm" && value != "cold") return wrong("warm or cold");
  return axis == "strategy" && value != "auto" && value != "default" ? text : value;
}

// `f16 NT threads=2`: a bare number would not say what it counts.
std::string series_name(const Setting& setting, std::span<const std::string> axes) {
  std::vector<std::string> parts;
  for (const std::string& axis : axes) {
    const std::string value = setting.get(axis, "");
    if (axes.size() > 1 && (value == "exact" || value == "none")) continue;
    parts.push_back(is_numeric_axis(axis) ? absl::StrCat(axis, "=", value) : value);
  }
  return parts.empty() ? setting.get("dtype", "f32") : absl::StrJoin(parts, " ");
}

}  // namespace

absl::StatusOr<Sweep> plan_sweep(const SweepAxes& axes, const std::string& x_axis) {
  if (!axes.contains("size") && !(axes.contains("m") && axes.contains("n") && axes.contains("k")))
    return absl::InvalidArgumentError("give --size, or all of --m, --n and --k");
  if (!x_axis.empty() && !axes.contains(x_axis))
    return absl::InvalidArgumentError(
        absl::StrFormat("--x is %s, so give its values with --%s", x_axis, x_axis));

  SweepAxes values;
  std::vector<std::string> varying;
  size_t count = 1;
  for (const std::string axis : kSweepAxes) {
    if (!axes.contains(axis)) continue;
    std::vector<std::string>& distinct = values[axis];
    for (const std::string& text : axes.at(axis)) {
      GD_ASSIGN_OR_RETURN(const std::string value, canonical_value(axis, text));
      if (std::ranges::count(distinct, value) == 0) distinct.push_back(value);
    }
    if (is_numeric_axis(axis))
      std::ranges::sort(distinct, {}, [](const std::string& value) { return std::stoi(value); });
    if (distinct.size() > 1) varying.push_back(axis);
    if ((count *= distinct.size()) > kMaxSweepPoints)
      return absl::InvalidArgumentError(
          absl::StrFormat("a sweep may have at most %d points", kMaxSweepPoints));
  }

  Sweep sweep{.x_axis = !x_axis.empty()         ? x_axis
                        : !varying.empty()      ? varying[0]
                        : axes.contains("size") ? "size"
                                                : "m"};
  std::erase(varying, sweep.x_axis);
  std::vector<Setting> settings(1);
  const auto cross = [&](const std::string& axis) {
    std::vector<Setting> crossed;
    for (const Setting& setting : settings) {
      for (const std::string& value : values[axis]) crossed.push_back(setting.with(axis, value));
    }
    settings = std::move(crossed);
  };
  cross(sweep.x_axis);
  for (const char* axis : kSweepAxes) {
    if (axis != sweep.x_axis && values.contains(axis)) cross(axis);
  }

  std::set<std::string> fitting_words;
  std::map<std::string, absl::Status> failing_words;
  for (const Setting& setting : settings) {
    absl::StatusOr<SweepPoint> point = setting.point();
    if (!point.ok()) {
      sweep.skipped.emplace_back(point.status().message());
      failing_words.try_emplace(setting.get("words", ""), point.status());
      continue;
    }
    fitting_words.insert(setting.get("words", ""));
    point->x = setting.get(sweep.x_axis, "");
    point->series = series_name(setting, varying);
    sweep.points.push_back(*std::move(point));
  }
  for (const auto& [words, status] : failing_words) {
    if (!fitting_words.contains(words)) return status;
  }
  return sweep;
}

}  // namespace gd
