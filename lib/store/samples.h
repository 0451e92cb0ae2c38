// The text of the `samples` column: `reshape:0.31,0.36 kernel:27.8,27.5`.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/measurement.h"

namespace gd {

// The shortest text that reads back as the same double, in any locale.
std::string format_exact(double value);

std::string format_samples(std::span<const Phase> phases);
std::optional<std::vector<Phase>> parse_samples(const std::string& text);

}  // namespace gd
