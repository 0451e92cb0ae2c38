// Whole files, with errors that name the path and the cause.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace gd {

// Stops reading, and fails, as soon as the file proves longer than `max_bytes`.
absl::StatusOr<std::string> read_file(const std::string& path, size_t max_bytes);

std::string_view without_byte_order_mark(std::string_view text);

// Replaces the file in one step, so that a failure leaves what was there.
absl::Status write_file(const std::string& path, std::string_view content);

}  // namespace gd
