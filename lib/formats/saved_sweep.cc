#include "formats/saved_sweep.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "core/status.h"
#include "formats/json_value.h"
#include "store/file.h"

namespace gd {
namespace {

constexpr size_t kMaxBytes = size_t{256} << 20;

absl::StatusOr<SweepPoint> read_point(const JsonValue& row) {
  for (const char* key : {"device", "axis", "x", "series", "problem", "cache", "source", "strategy"}) {
    if (!member(row, key).IsString())
      return absl::InvalidArgumentError(absl::StrFormat("a point has no %s", key));
  }
  const auto field = [&](const char* key) { return text_of(member(row, key)); };
  const JsonValue& threads = member(row, "threads");
  if (!threads.IsInt()) return absl::InvalidArgumentError("a point has no threads");
  SweepPoint point{.x = field("x"),
                   .series = field("series"),
                   .threads = threads.GetInt(),
                   .cache = field("cache"),
                   .config = config_of(field("strategy"), member(row, "config")),
                   .source = field("source")};
  GD_ASSIGN_OR_RETURN(point.problem, parse_problem(field("problem")));
  for (const JsonValue& sample : elements(member(row, "samples_ms"))) {
    const double ms = sample.IsNumber() ? sample.GetDouble() : 0;
    if (!std::isfinite(ms) || ms <= 0) return absl::InvalidArgumentError("a sample is not a positive time");
    point.samples_ms.push_back(ms);
  }
  if (point.samples_ms.empty()) return absl::InvalidArgumentError("a point has no samples");
  return point;
}

absl::StatusOr<Sweep> parse_sweep(std::string_view text) {
  rapidjson::Document root;
  GD_RETURN_IF_ERROR(parse_json(text, root));
  const std::span<const JsonValue> rows = elements(root);
  if (rows.empty()) return absl::InvalidArgumentError("it has no points");
  if (rows.size() > kMaxSweepPoints)
    return absl::OutOfRangeError(absl::StrFormat("it has more than %d points", kMaxSweepPoints));
  Sweep sweep{.device = text_of(member(rows[0], "device")), .x_axis = text_of(member(rows[0], "axis"))};
  // Each row that is printed repeats them.
  GD_RETURN_IF_ERROR(check_name("the device's name", sweep.device));
  GD_RETURN_IF_ERROR(check_name("the axis's name", sweep.x_axis));
  for (const JsonValue& row : rows) {
    GD_ASSIGN_OR_RETURN(sweep.points.emplace_back(), read_point(row));
  }
  return sweep;
}

}  // namespace

absl::StatusOr<Sweep> read_saved_sweep(const std::string& path) {
  GD_ASSIGN_OR_RETURN(const std::string text, read_file(path, kMaxBytes));
  absl::StatusOr<Sweep> sweep = parse_sweep(without_byte_order_mark(text));
  if (sweep.ok()) return sweep;
  return absl::InvalidArgumentError(
      absl::StrFormat("%s is not what `gemmdb sweep --json` writes: %s", path, sweep.status().message()));
}

}  // namespace gd
