// Early returns for absl::Status, which Abseil leaves to its users.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define GD_RETURN_IF_ERROR(expression)                                            \
  do {                                                                            \
    if (absl::Status gd_result = (expression); !gd_result.ok()) return gd_result; \
  } while (false)

#define GD_JOIN_TOKENS(a, b) a##b
#define GD_JOIN(a, b) GD_JOIN_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define GD_ASSIGN_OR_RETURN(target, expression)                                         \
  auto GD_JOIN(gd_value_, __LINE__) = (expression);                                     \
  if (!GD_JOIN(gd_value_, __LINE__).ok()) return GD_JOIN(gd_value_, __LINE__).status(); \
  target = *std::move(GD_JOIN(gd_value_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
