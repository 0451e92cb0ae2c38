#include "backends/cpu/backend.h"

#include <cstdlib>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "backends/cpu/blocked_plan.h"
#include "backends/cpu/cores.h"
#include "backends/cpu/cost.h"
#include "backends/cpu/resident_plan.h"
#include "backends/cpu/scratch.h"
#include "backends/cpu/search_space.h"
#include "backends/cpu/shuffle_plan.h"
#include "backends/cpu/tiny_plan.h"
#include "core/status.h"

namespace gd::cpu {
namespace {

// About what it takes to wake a sleeping thread.
constexpr double kBriefMs = 0.02;
// Claiming work piece by piece is lost in this.
constexpr double kLengthyMs = 0.25;

class CpuEngine final : public Engine {
 public:
  CpuEngine(Machine machine, Workers workers)
      : machine_(std::move(machine)), device_(describe(machine_)), workers_(workers) {}

  const Device& device() const override { return device_; }
  int threads() const override { return workers_.threads; }
  std::string version(std::string_view /*strategy*/) const override { return "1"; }

  absl::StatusOr<Config> default_config(const Problem& problem, const Strides& strides) const override {
    const auto ranked = rank_schedules(machine_, threads(), make_product(problem, strides), /*wide=*/false);
    if (ranked.empty()) return unsupported(problem);
    return to_config(ranked.front().schedule);
  }

  absl::Status check(const Problem& problem, const Strides& strides, const Config& config) const override {
    return prepare(problem, strides, config).status();
  }

  double estimate_ms(const Problem& problem, const Strides& strides, const Config& config) const override {
    const auto basis = prepare(problem, strides, config);
    return basis.ok() ? estimate_ms(*basis) : std::numeric_limits<double>::infinity();
  }

  std::vector<Strategy> strategies(const Problem& problem, const Strides& strides) const override {
    return list_strategies(machine_, threads(), make_product(problem, strides));
  }

  std::vector<Config> candidates(const Problem& problem, const Strides& strides) const override {
    std::vector<Config> configs;
    for (const Candidate& c :
         rank_schedules(machine_, threads(), make_product(problem, strides), /*wide=*/true)) {
      configs.push_back(to_config(c.schedule));
    }
    return configs;
  }

  absl::StatusOr<std::unique_ptr<Plan>> plan(const Problem& problem, const Strides& strides,
                                             const Config& config) const override {
    GD_ASSIGN_OR_RETURN(PlanBasis basis, prepare(problem, strides, config));
    if (basis.blocking.tasks() > 1) {
      const double ms = estimate_ms(basis);
      basis.brief = ms < kBriefMs;
      basis.lengthy = ms > kLengthyMs;
    }
    if (basis.schedule.kind == Kind::kShuffle) return make_shuffle_plan(basis);
    if (basis.schedule.kind == Kind::kResident) return make_resident_plan(basis);
    return runs_as_tiny(basis.product, basis.schedule, basis.blocking) ? make_tiny_plan(basis)
                                                                       : make_blocked_plan(basis);
  }

  absl::StatusOr<size_t> packed_bytes(const Problem& problem) const override {
    GD_ASSIGN_OR_RETURN(const WeightsLayout layout, WeightsLayout::of(machine_, problem));
    return layout.bytes();
  }

  absl::Status pack(const Problem& problem, const Strides& strides, const void* b,
                    void* packed) const override {
    GD_ASSIGN_OR_RETURN(const WeightsLayout layout, WeightsLayout::of(machine_, problem));
    layout.pack(workers_, problem, strides, b, packed);
    return absl::OkStatus();
  }

  std::string packed_layout() const override {
    return absl::StrCat("cpu ", device_.family, " v", kWeightsVersion);
  }

  absl::StatusOr<Buffer> allocate(size_t bytes) const override {
    void* memory = map_memory(bytes);
    if (memory == nullptr)
      return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", bytes, " bytes"));
    return Buffer(memory, [bytes](void* mapped) { unmap_memory(mapped, bytes); });
  }

  absl::Status copy(void* to, const void* from, size_t bytes) const override {
    if (bytes > 0) std::memcpy(to, from, bytes);
    return absl::OkStatus();
  }

 private:
  static absl::Status unsupported(const Problem& p) {
    const auto name = [](DType type) { return std::string(to_string(type)); };
    return absl::UnimplementedError(absl::StrCat("the CPU back end cannot multiply ", name(p.a_type), " by ",
                                                 name(p.b_type), " into ", name(p.out_type)));
  }

  absl::StatusOr<PlanBasis> prepare(const Problem& problem, const Strides& strides,
                                    const Config& config) const {
    PlanBasis basis{.machine = &machine_, .workers = workers_, .product = make_product(problem, strides)};
    GD_ASSIGN_OR_RETURN(basis.schedule, to_schedule(config));
    if (basis.schedule.swap != 0) basis.product = swap_factors(basis.product);
    if (const char* fault = derive_blocking(machine_, basis.product, basis.schedule, basis.blocking)) {
      return absl::InvalidArgumentError(fault);
    }
    if (problem.packed) {
      GD_ASSIGN_OR_RETURN(basis.weights, WeightsLayout::of(machine_, problem));
    }
    return basis;
  }

  double estimate_ms(const PlanBasis& basis) const {
    return estimate_cycles(machine_, threads(), basis.product, basis.schedule, basis.blocking) / kCyclesPerMs;
  }

  Machine machine_;
  Device device_;
  Workers workers_;
};

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

absl::StatusOr<Machine> choose_machine(const std::string& isa) {
  if (!isa.empty()) return detect_machine(isa);
  auto machine = detect_machine(environment("GEMMDISPATCH_ISA"));
  if (machine.ok()) return machine;
  return absl::InvalidArgumentError(absl::StrCat("GEMMDISPATCH_ISA: ", machine.status().message()));
}

absl::StatusOr<int> choose_threads(int threads) {
  if (threads < 0) return absl::InvalidArgumentError("the number of threads cannot be negative");
  const std::string text = environment("GEMMDISPATCH_THREADS");
  if (threads == 0 && !text.empty() && (!absl::SimpleAtoi(text, &threads) || threads < 0)) {
    return absl::InvalidArgumentError(
        absl::StrCat("GEMMDISPATCH_THREADS is '", text, "', not a number of threads"));
  }
  return std::min(threads > 0 ? threads : usable_cores(), kMaxThreads);
}

class CpuBackend final : public Backend {
 public:
  absl::StatusOr<std::vector<Device>> devices() const override {
    GD_ASSIGN_OR_RETURN(const Machine machine, choose_machine(""));
    return std::vector{describe(machine)};
  }

  absl::StatusOr<std::unique_ptr<Engine>> open(const EngineOptions& options) const override {
    if (options.index != 0)
      return absl::NotFoundError(absl::StrCat("there is no device cpu:", options.index));
    GD_ASSIGN_OR_RETURN(Machine machine, choose_machine(options.isa));
    GD_ASSIGN_OR_RETURN(const int threads, choose_threads(options.threads));
    return std::make_unique<CpuEngine>(std::move(machine), Workers{threads, options.parallel_for});
  }
};

}  // namespace

const Backend& backend() {
  static const Backend& instance = *new CpuBackend;  // outlives static destructors
  return instance;
}

}  // namespace gd::cpu
