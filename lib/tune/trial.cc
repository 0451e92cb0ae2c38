#include "tune/trial.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/arithmetic.h"
#include "core/status.h"
#include "tune/host.h"

namespace gd {
namespace {

// Operands too small to fill the cache with this many sets are timed partly warm.
constexpr int64_t kMaxSets = 512;

// The distance between two sets' copies of an operand.
size_t pitch(size_t bytes) { return round_up(static_cast<int64_t>(bytes), 256); }

// Several times what any core or card can do, so that only a broken clock or a skipped kernel goes past it.
absl::StatusOr<double> if_possible(const Engine& engine, const Problem& problem, absl::StatusOr<double> ms) {
  constexpr double kByteFlopsPerCoreMs = 2e10, kCoresInACard = 5000, kOneCycleMs = 1e-7;
  const double cores = engine.threads() > 0 ? engine.threads() : kCoresInACard;
  const double least_ms =
      kOneCycleMs + problem.flops() * size_of(problem.a_type) / (kByteFlopsPerCoreMs * cores);
  if (!ms.ok() || (*ms >= least_ms && std::isfinite(*ms))) return ms;
  return absl::DataLossError(absl::StrFormat("impossible time: %g ms", *ms));
}

}  // namespace

// A cache keeps a part of what overflows it only a little.
size_t cold_weight_bytes() {
  static const size_t bytes = std::clamp(4 * last_cache_bytes(), size_t{128} << 20, size_t{2} << 30);
  return bytes;
}

// The rest is for workspaces and other programs.
double usable_bytes(const Engine& engine) { return 0.8 * engine.memory_bytes(); }

bool answers(const Engine& engine) {
  const absl::StatusOr<Buffer> probe = engine.allocate(1);
  return probe.ok() && engine.copy(probe->get(), &kPoison, 1).ok();
}

class Trial::ColdPlan : public Plan {
 public:
  ColdPlan(const Plan& plan, Weights& weights) : plan_(plan), weights_(weights) {}

  absl::Status run(const Operands& operands) const override {
    if (++weights_.next == weights_.copies) weights_.next = 0;
    Operands moved = operands;
    moved.b = static_cast<const std::byte*>(operands.b) + weights_.next * weights_.pitch;
    return plan_.run(moved);
  }

 private:
  const Plan& plan_;
  Weights& weights_;
};

absl::StatusOr<std::unique_ptr<Trial>> Trial::create(const Engine& engine, const Problem& problem,
                                                     const Strides& strides,
                                                     std::optional<size_t> rotation_bytes) {
  return make(engine, problem, strides, rotation_bytes.value_or(engine.rotation_bytes()), 0);
}

absl::StatusOr<std::unique_ptr<Trial>> Trial::for_tuning(const Engine& engine, const Problem& problem,
                                                         bool cold) {
  const size_t bytes = cold && engine.rotation_bytes() == 0 ? cold_weight_bytes() : 0;
  return make(engine, problem, dense_strides(problem), engine.rotation_bytes(), bytes);
}

absl::StatusOr<std::unique_ptr<Trial>> Trial::make(const Engine& engine, const Problem& problem,
                                                   const Strides& strides, size_t rotation_bytes,
                                                   size_t weight_rotation_bytes) {
  GD_RETURN_IF_ERROR(validate(problem));
  // Halving C on each call keeps it finite however many calls are timed.
  const double beta = !problem.reads_c ? 0 : is_integer(problem.out_type) ? 1 : 0.5;
  std::unique_ptr<Trial> trial(new Trial(engine, Inputs(problem, strides, 1, beta, /*seed=*/1)));
  const Inputs& inputs = trial->inputs_;

  const auto set_bytes = static_cast<double>(inputs.a.bytes() + inputs.b.bytes() + inputs.c.bytes());
  const int64_t sets =
      rotation_bytes == 0 ? 1 : std::clamp<double>(std::ceil(rotation_bytes / set_bytes), 2, kMaxSets);
  if (inputs.b.bytes() > 0) trial->weights_.copies = ceil_div(weight_rotation_bytes, pitch(inputs.b.bytes()));
  const int64_t more_of_b = std::max<int64_t>(trial->weights_.copies - 1, 0) + (problem.packed ? 1 : 0);
  const double needed = set_bytes * sets + static_cast<double>(inputs.b.bytes()) * more_of_b;
  if (needed > usable_bytes(engine)) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("its operands need %.1f GB of memory, and %s has %.1f GB", needed / 1e9,
                        engine.device().name, engine.memory_bytes() / 1e9));
  }
  GD_RETURN_IF_ERROR(trial->place_operands(sets));
  return trial;
}

absl::Status Trial::place_operands(int64_t set_count) {
  int64_t b_count = std::max(set_count, weights_.copies);
  GD_ASSIGN_OR_RETURN(const std::byte* a, upload(inputs_.a, set_count));
  GD_ASSIGN_OR_RETURN(const std::byte* b, upload(inputs_.b, problem().packed ? 1 : b_count));
  size_t b_pitch = pitch(inputs_.b.bytes());
  if (problem().packed) {
    GD_ASSIGN_OR_RETURN(const size_t packed_bytes, engine_.packed_bytes(problem()));
    // Padding may make a narrow B many times larger, and then fewer copies fill the cache.
    if (weights_.copies > 0) b_count = weights_.copies = ceil_div(b_count * b_pitch, pitch(packed_bytes));
    b_pitch = pitch(packed_bytes);
    GD_ASSIGN_OR_RETURN(std::byte* const packed, allocate(b_pitch * b_count));
    GD_RETURN_IF_ERROR(engine_.pack(problem(), strides(), b, packed));
    GD_RETURN_IF_ERROR(repeat(packed, b_pitch, b_pitch * b_count));
    b = packed;
  }
  weights_.pitch = b_pitch;
  GD_ASSIGN_OR_RETURN(std::byte* const c, upload(inputs_.c, set_count));
  // With K = 0 a plan reads neither, but may still add offsets to them.
  if (a == nullptr) a = c;
  if (b == nullptr) b = c;
  GD_ASSIGN_OR_RETURN(const void* bias, upload(inputs_.bias, 1));
  GD_ASSIGN_OR_RETURN(const void* row_scale, upload(inputs_.row_scale, 1));
  GD_ASSIGN_OR_RETURN(const void* column_scale, upload(inputs_.column_scale, 1));
  for (int64_t set = 0; set < set_count; ++set) {
    sets_.push_back({.a = a + set * pitch(inputs_.a.bytes()),
                     .b = b + set * b_pitch,
                     .c = c + set * pitch(inputs_.c.bytes()),
                     .alpha = inputs_.alpha,
                     .beta = inputs_.beta,
                     .bias = bias,
                     .row_scale = static_cast<const float*>(row_scale),
                     .column_scale = static_cast<const float*>(column_scale)});
  }
  return absl::OkStatus();
}

absl::StatusOr<std::byte*> Trial::allocate(size_t bytes) {
  if (bytes == 0) return nullptr;
  GD_ASSIGN_OR_RETURN(Buffer buffer, engine_.allocate(bytes));
  return static_cast<std::byte*>(buffers_.emplace_back(std::move(buffer)).get());
}

absl::StatusOr<std::byte*> Trial::upload(const Input& input, int64_t copies) {
  const size_t bytes = pitch(input.bytes());
  if (bytes == 0) return nullptr;
  GD_ASSIGN_OR_RETURN(std::byte* const start, allocate(bytes * copies));
  GD_RETURN_IF_ERROR(fill(start, bytes, input.block()));
  GD_RETURN_IF_ERROR(repeat(start, bytes, bytes * copies));
  return start;
}

absl::Status Trial::fill(void* to, size_t bytes, std::span<const std::byte> block) const {
  GD_RETURN_IF_ERROR(engine_.copy(to, block.data(), std::min(bytes, block.size())));
  return repeat(to, block.size(), bytes);
}

// Doubling on the device takes a few copies at its own memory's speed.
absl::Status Trial::repeat(void* start, size_t filled, size_t bytes) const {
  for (; filled < bytes; filled *= 2) {
    GD_RETURN_IF_ERROR(
        engine_.copy(static_cast<std::byte*>(start) + filled, start, std::min(filled, bytes - filled)));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<double>> Trial::read_output(std::span<const int64_t> offsets) const {
  // Reading across a gap of this size costs about as much as starting another copy.
  constexpr int64_t kGapBytes = 64 << 10;
  constexpr int64_t kPieceBytes = 1 << 20;
  const DType type = problem().out_type;
  const int64_t size = size_of(type);
  std::vector<double> values;
  values.reserve(offsets.size());
  std::vector<std::byte> piece(std::min<size_t>(kPieceBytes, inputs_.c.bytes()));
  for (size_t begin = 0, end = 0; begin < offsets.size(); begin = end) {
    const int64_t first = offsets[begin];
    for (end = begin + 1; end < offsets.size(); ++end) {
      const int64_t gap = (offsets[end] - offsets[end - 1]) * size;
      if (gap < 0 || gap > kGapBytes || (offsets[end] - first) * size >= kPieceBytes) break;
    }
    GD_RETURN_IF_ERROR(engine_.copy(piece.data(), static_cast<const std::byte*>(sets_[0].c) + first * size,
                                    (offsets[end - 1] - first + 1) * size));
    for (size_t i = begin; i < end; ++i)
      values.push_back(load_element(type, piece.data(), offsets[i] - first));
  }
  return values;
}

const Reference& Trial::reference(Coverage coverage) {
  const bool wide = coverage == Coverage::kWide;
  const int64_t multiply_adds = int64_t{1} << (wide ? 26 : 23);
  const int64_t limit = std::clamp<int64_t>(multiply_adds / (problem().k + 1), 64, wide ? 65536 : 4096);
  return references_.try_emplace(limit, inputs_, sample_grid(problem(), limit)).first->second;
}

absl::StatusOr<std::span<const Operands>> Trial::operands(const Plan& plan) {
  if (plan.workspace_bytes() == 0) return std::span<const Operands>(sets_);
  auto found = workspaces_.lower_bound(plan.workspace_bytes());
  if (found == workspaces_.end()) {
    const size_t bytes = std::bit_ceil(plan.workspace_bytes());
    GD_ASSIGN_OR_RETURN(Buffer buffer, engine_.allocate(bytes));
    std::vector<Operands> sets = sets_;
    for (Operands& set : sets) {
      set.workspace = buffer.get();
      set.workspace_bytes = bytes;
    }
    found = workspaces_.emplace(bytes, Workspace{std::move(buffer), std::move(sets)}).first;
  }
  return std::span<const Operands>(found->second.sets);
}

absl::Status Trial::check(const Plan& plan, Coverage coverage, Strictness strictness) {
  const Reference& expected = reference(coverage);
  GD_ASSIGN_OR_RETURN(const std::span<const Operands> sets, operands(plan));
  GD_RETURN_IF_ERROR(fill(sets[0].c, inputs_.c.bytes(), inputs_.c.block()));
  GD_RETURN_IF_ERROR(plan.run(sets[0]));
  GD_ASSIGN_OR_RETURN(const std::vector<double> found, read_output(expected.offsets()));
  return expected.check(found, strictness);
}

absl::StatusOr<Timer> Trial::timer(const Plan& plan, const Sampling& sampling, std::string_view label) {
  GD_ASSIGN_OR_RETURN(const std::span<const Operands> sets, operands(plan));
  const auto cold = weights_.copies > 1 ? std::make_shared<ColdPlan>(plan, weights_) : nullptr;
  const Plan& timed = cold ? *cold : plan;
  GD_ASSIGN_OR_RETURN(
      Timer timer,
      calibrate([&](int64_t calls) { return engine_.stopwatch(timed, sets, calls, label); }, sampling));
  GD_RETURN_IF_ERROR(if_possible(engine_, problem(), timer.first_ms).status());
  timer.read = [this, cold, read = std::move(timer.read)] { return if_possible(engine_, problem(), read()); };
  return timer;
}

}  // namespace gd
