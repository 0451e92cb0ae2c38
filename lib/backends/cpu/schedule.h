// A Config in the form that the back end works with: no strings, so that many can be weighed quickly.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/config.h"

namespace gd::cpu {

enum class Kind : uint8_t { kNative, kReshapedOnlyRhs, kReshaped, kDot, kTiny, kShuffle, kResident };
inline constexpr Kind kKinds[] = {Kind::kNative, Kind::kReshapedOnlyRhs, Kind::kReshaped, Kind::kDot,
                                  Kind::kTiny,   Kind::kShuffle,         Kind::kResident};

std::string_view name_of(Kind kind);
constexpr bool is_blocked(Kind kind) { return kind <= Kind::kDot; }

// docs/cpu.md says what each parameter means.
struct Schedule {
  Kind kind = Kind::kNative;
  int64_t mr = 0, nr = 0;
  int64_t mc = 0, nc = 0, kc = 0;
  int64_t order = 0;
  int64_t swap = 0;
  int64_t prefetch = 0;
  int64_t lookahead = 0;
  int64_t probe = 0;
  int64_t edge = 0;
  int64_t fold = 0;  // 0 prefers none
  int64_t split_m = 1, split_n = 1, split_k = 1, split_batch = 1;
};

struct Field {
  std::string_view name;
  int64_t Schedule::*member;
  int64_t least, most;
};

// The parameters that a strategy has.
std::span<const Field> fields_of(Kind kind);

Config to_config(const Schedule& schedule);
// Refuses unknown names and values out of range.
absl::StatusOr<Schedule> to_schedule(const Config& config);

}  // namespace gd::cpu
