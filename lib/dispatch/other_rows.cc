#include "dispatch/other_rows.h"

#include <algorithm>

#include "dispatch/fallback.h"

namespace gd {
namespace {

constexpr int64_t kMostRows = int64_t{1} << 20;
// A program whose N or K changes too would add families without end.
constexpr size_t kMaxFamilies = 1 << 14;

// A problem's text, less its M.
std::string_view family_of(std::string_view problem) {
  return problem.substr(std::min(problem.find(','), problem.size()));
}

// The powers of two, and each M that has a row of its own.
std::set<int64_t> rows_to_try(const Chooser& chooser, std::string_view family) {
  std::set<int64_t> rows;
  for (int64_t m = 1; m <= kMostRows; m *= 2) rows.insert(m);
  for (const DeviceWinners& device : chooser.stored()) {
    for (const Winner& row : device.winners) {
      if (family_of(row.problem) != family) continue;
      if (const auto problem = parse_problem(row.problem); problem.ok()) rows.insert(problem->m);
    }
  }
  return rows;
}

// The strides of the same call with the rows of `other`. What was dense stays dense.
Strides strides_for(const Problem& other, const Problem& problem, const Strides& strides) {
  Strides result = strides;
  if (problem.trans_a) result.lda = strides.lda == problem.m ? other.m : std::max(strides.lda, other.m);
  if (strides.batch_a != 0) result.batch_a = result.lda * (problem.trans_a ? other.k : other.m);
  if (strides.batch_c != 0) result.batch_c = result.ldc * other.m;
  return result;
}

}  // namespace

void OtherRows::compile(const Engine& engine, const Chooser& chooser, const Problem& problem,
                        const Strides& strides) {
  const std::string text = to_string(problem);
  if (problem.k == 0 || !is_new(std::string(family_of(text)))) return;

  const auto memory = static_cast<double>(engine.memory_bytes());
  const double longest = std::max({strides.lda, strides.ldc, problem.k});
  for (const int64_t m : rows_to_try(chooser, family_of(text))) {
    Problem other = problem;
    other.m = m;
    // Half as many rows may still fit, and get this one's kernels.
    if (other.bytes() > 2 * memory || longest * m > kMaxElements) break;
    const Strides other_strides = strides_for(other, problem, strides);
    other = with_strides(other, other_strides);
    absl::StatusOr<Choice> choice = chooser.choose(other, other_strides);
    if (!choice.ok()) continue;
    plan_or_fall_back(engine, other, other_strides, *choice).IgnoreError();
    if (choice->source == Source::kDefault) continue;
    // An M between these may have no row near enough.
    Choice untuned{engine.default_config(other, other_strides).value_or(choice->config)};
    plan_or_fall_back(engine, other, other_strides, untuned).IgnoreError();
  }
}

void OtherRows::forget() {
  const std::lock_guard lock(mutex_);
  done_.clear();
}

bool OtherRows::is_new(const std::string& family) {
  const std::lock_guard lock(mutex_);
  if (done_.size() == kMaxFamilies) done_.clear();
  return done_.insert(family).second;
}

}  // namespace gd
