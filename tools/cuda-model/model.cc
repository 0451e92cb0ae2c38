// The CUDA back end's estimates, for fit.py to call with constants of its choosing. It needs no card.
#include <algorithm>

#include "backends/cuda/lt/lt_method.h"
#include "outline.h"

namespace gd::cuda {
namespace {

struct Timing {
  const Method* method;
  Call call;
  Config config;
};

const Outline gpu;
const std::vector<std::unique_ptr<Method>> methods = make_all_methods(gpu, nullptr);
std::vector<Timing> timings;

}  // namespace

// Keeps a timed config if it is one that an untuned call chooses among.
extern "C" bool add_timing(const char* problem_text, const char* config_text) {
  const absl::StatusOr<Problem> problem = parse_problem(problem_text);
  const absl::StatusOr<Config> config = parse_config(config_text);
  if (!problem.ok() || !config.ok()) return false;
  const Call call(*problem, dense_strides(*problem));
  for (const auto& method : methods) {
    if (method->name() != config->strategy || !method->takes(call)) continue;
    const std::vector<Config> guesses = method->guesses(call);
    if (std::ranges::find(guesses, *config) == guesses.end()) break;
    timings.push_back({method.get(), call, *config});
    return true;
  }
  return false;
}

extern "C" void estimate(const int64_t* which, int64_t count, double* us) {
  for (int64_t i = 0; i < count; ++i) {
    const Timing& timing = timings[which[i]];
    us[which[i]] = timing.method->estimate_us(timing.call, timing.config);
  }
}

}  // namespace gd::cuda
