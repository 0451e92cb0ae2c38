// A measurement's raw samples: their statistic, and their text in the database.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/measurement.h"

namespace gd {

// The `min`, `median` or `mean` of the samples; 0 if there are none.
double phase_time_ms(const Phase& phase, std::string_view statistic);
// That statistic of each phase, summed.
double run_time_ms(std::span<const Phase> phases, std::string_view statistic);

// The shortest text that reads back as the same double, in any locale.
std::string format_exact(double value);

// `reshape:0.31,0.36 kernel:27.8,27.5`
std::string format_samples(std::span<const Phase> phases);
std::optional<std::vector<Phase>> parse_samples(const std::string& text);

}  // namespace gd
