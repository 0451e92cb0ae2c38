#include "store/samples.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/statistics.h"

namespace gd {

double phase_time_ms(const Phase& phase, std::string_view statistic) {
  const std::vector<double>& samples = phase.samples_ms;
  if (samples.empty()) return 0;
  return statistic == "mean"  ? mean(samples)
         : statistic == "min" ? std::ranges::min(samples)
                              : median(samples);
}

double run_time_ms(std::span<const Phase> phases, std::string_view statistic) {
  double sum = 0;
  for (const Phase& phase : phases) sum += phase_time_ms(phase, statistic);
  return sum;
}

std::string format_exact(double value) {
  std::array<char, 32> digits;
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

std::string format_samples(std::span<const Phase> phases) {
  const auto append_sample = [](std::string* out, double sample) { *out += format_exact(sample); };
  return absl::StrJoin(phases.begin(), phases.end(), " ", [&](std::string* out, const Phase& phase) {
    absl::StrAppend(out, phase.name, ":", absl::StrJoin(phase.samples_ms, ",", append_sample));
  });
}

std::optional<std::vector<Phase>> parse_samples(const std::string& text) {
  std::vector<Phase> phases;
  for (const absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(word, absl::MaxSplits(':', 1));
    Phase& phase = phases.emplace_back(Phase{std::string(parts.first)});
    for (const absl::string_view sample : absl::StrSplit(parts.second, ',', absl::SkipEmpty())) {
      if (!absl::SimpleAtod(sample, &phase.samples_ms.emplace_back())) return std::nullopt;
    }
  }
  return phases;
}

}  // namespace gd
