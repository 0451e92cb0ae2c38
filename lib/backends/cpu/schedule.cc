#include "backends/cpu/schedule.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "backends/cpu/kernel_table.h"

namespace gd::cpu {
namespace {

constexpr std::string_view kNames[] = {"Native", "ReshapedOnlyRHS", "Reshaped", "Dot",
                                       "Tiny",   "Shuffle",         "Resident"};

constexpr int64_t kMaxBlock = 1 << 24;
constexpr int64_t kMaxSplit = 1 << 14;

// Shuffle has the first two, and Tiny and Resident the first four.
constexpr Field kFields[] = {
    {"split_batch", &Schedule::split_batch, 1, kMaxSplit},
    {"split_m", &Schedule::split_m, 1, kMaxSplit},
    {"mr", &Schedule::mr, 1, kMaxRows},
    {"nr", &Schedule::nr, 1, kMaxVectors* kMaxVectorBytes / 4},
    {"mc", &Schedule::mc, 1, kMaxBlock},
    {"nc", &Schedule::nc, 1, kMaxBlock},
    {"kc", &Schedule::kc, 1, kMaxBlock},
    {"order", &Schedule::order, 0, 2},
    {"swap", &Schedule::swap, 0, 1},
    {"split_n", &Schedule::split_n, 1, kMaxSplit},
    {"split_k", &Schedule::split_k, 1, kMaxSplit},
    {"prefetch", &Schedule::prefetch, 0, kMaxBlock},
    {"lookahead", &Schedule::lookahead, 0, 1},
    {"probe", &Schedule::probe, 0, 1},
    {"edge", &Schedule::edge, 0, 1},
    {"fold", &Schedule::fold, 0, kMaxFold},
};

}  // namespace

std::string_view name_of(Kind kind) { return kNames[static_cast<int>(kind)]; }

std::span<const Field> fields_of(Kind kind) {
  const std::span<const Field> all = kFields;
  return is_blocked(kind) ? all : all.first(kind == Kind::kShuffle ? 2 : 4);
}

Config to_config(const Schedule& schedule) {
  Config config{.strategy = std::string(name_of(schedule.kind))};
  for (const Field& field : fields_of(schedule.kind))
    config.params.emplace(field.name, schedule.*field.member);
  return config;
}

absl::StatusOr<Schedule> to_schedule(const Config& config) {
  const Kind* kind = std::ranges::find(kKinds, config.strategy, name_of);
  if (kind == std::end(kKinds)) {
    return absl::InvalidArgumentError(absl::StrCat("the CPU has no strategy '", config.strategy, "'"));
  }
  const std::span<const Field> fields = fields_of(*kind);
  for (const auto& [name, value] : config.params) {
    if (std::ranges::find(fields, name, &Field::name) == fields.end()) {
      return absl::InvalidArgumentError(absl::StrCat(config.strategy, " has no parameter '", name, "'"));
    }
  }
  Schedule schedule{.kind = *kind};
  for (const Field& field : fields) {
    int64_t& value = schedule.*field.member;
    value = config.get(field.name, value);
    if (value < field.least || value > field.most) {
      return absl::InvalidArgumentError(absl::StrCat(config.strategy, " needs ", std::string(field.name),
                                                     " from ", field.least, " to ", field.most));
    }
  }
  return schedule;
}

}  // namespace gd::cpu
