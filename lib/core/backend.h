// All that the runtime, the tuner and the tests know about hardware.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/config.h"
#include "core/device.h"
#include "core/measurement.h"
#include "core/problem.h"

namespace gd {

// OpenCL: what a run waits for, and where it leaves the event of its own end.
struct Events {
  uint32_t wait_count = 0;
  const void* wait = nullptr;  // const cl_event*
  void* done = nullptr;        // cl_event*, or null
};

// What may change between two runs of a Plan. Pointers are the device's, aligned to one element at least.
struct Operands {
  const void* a = nullptr;
  const void* b = nullptr;
  void* c = nullptr;
  double alpha = 1;  // whole numbers when C is i32
  double beta = 0;
  const void* bias = nullptr;
  const float* row_scale = nullptr;
  const float* column_scale = nullptr;
  void* stream = nullptr;     // cudaStream_t or cl_command_queue; null is the default one
  void* workspace = nullptr;  // optional: the back end finds its own if this is absent or too small
  size_t workspace_bytes = 0;
  const Events* events = nullptr;  // only where Engine::has_events
};

// A Problem and its strides, bound to a Config's kernel. Many threads may run one Plan at once.
// It must not outlive its Engine.
//
// M, N and the batch are at least 1. With K = 0 a Plan reads neither A nor B, and the runtime sends
// alpha = 0 to such a Plan. Any beta works whatever Problem::reads_c says, and beta = 0 never reads C.
class Plan {
 public:
  virtual ~Plan() = default;
  virtual absl::Status run(const Operands& operands) const = 0;
  virtual size_t workspace_bytes() const { return 0; }
};

// Device memory, aligned to 256 bytes.
using Buffer = std::unique_ptr<void, std::function<void(void*)>>;

// Runs a prepared series of calls, waits for it, and gives the milliseconds that one call took.
using Stopwatch = std::function<absl::StatusOr<double>()>;

// A host's thread pool. `run` calls task(argument, i) once for each i below `count`, on any threads and
// in any order, and returns when all have ended. Tasks never wait for each other.
struct ParallelFor {
  void (*run)(void* pool, int64_t count, void (*task)(void* argument, int64_t index),
              void* argument) = nullptr;
  void* pool = nullptr;
};

struct EngineOptions {
  int index = 0;             // among Backend::devices
  int threads = 0;           // CPU: 0 means GEMMDISPATCH_THREADS, else all that the process may use
  std::string isa;           // CPU: the widest instruction set to use; empty means GEMMDISPATCH_ISA, else any
  ParallelFor parallel_for;  // CPU: replaces our own pool
  void* stream = nullptr;    // OpenCL: a cl_command_queue, whose context and device replace `index`
  bool save_programs = true;  // OpenCL: false keeps a search's many kernels out of the cache on disk
};

// One opened device. Every method is thread-safe.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual const Device& device() const = 0;
  // 0 where the device has no thread count.
  virtual int threads() const { return 0; }
  // Covers the meaning of the strategy's parameters and any vendor library. A row with another is stale.
  virtual std::string version(std::string_view strategy) const = 0;

  // ---- Choosing

  // The untuned choice, quick enough for a first call. Unimplemented if the device cannot run the problem.
  virtual absl::StatusOr<Config> default_config(const Problem& problem, const Strides& strides) const = 0;
  // Says why the config cannot run this call. It is safe on any config, however edited.
  virtual absl::Status check(const Problem& problem, const Strides& strides, const Config& config) const = 0;
  // The cost model: rough milliseconds for a config that passes `check`.
  virtual double estimate_ms(const Problem& problem, const Strides& strides, const Config& config) const = 0;

  // ---- Searching

  // The strategies that apply to the problem.
  virtual std::vector<Strategy> strategies(const Problem& problem, const Strides& strides) const = 0;
  // Valid configs to start a search from, the most promising first, with one or more of each strategy.
  virtual std::vector<Config> candidates(const Problem& problem, const Strides& strides) const = 0;
  // Configs one step away, which may fail `check`. By default, one parameter moved to an adjacent value.
  virtual std::vector<Config> neighbours(const Problem& problem, const Strides& strides,
                                         const Config& config) const;

  // ---- Running

  // Fails as `check` does.
  virtual absl::StatusOr<std::unique_ptr<Plan>> plan(const Problem& problem, const Strides& strides,
                                                     const Config& config) const = 0;
  // Whether `plan` may have to wait for a compiler.
  virtual bool compiles() const { return false; }
  virtual bool has_events() const { return false; }
  // Stands in for a run that has nothing to compute, but must still keep to its events.
  virtual absl::Status skip(const Operands& /*operands*/) const { return absl::OkStatus(); }
  // For a device whose buffers are handles: the pointer that stands for byte `offset` of one.
  virtual absl::StatusOr<void*> address_of(void* buffer, size_t offset) const;
  // Prepares B for problems with the word `packed`, whose Operands::b is then the result.
  virtual absl::StatusOr<size_t> packed_bytes(const Problem& problem) const;
  virtual absl::Status pack(const Problem& problem, const Strides& strides, const void* b,
                            void* packed) const;
  // Engines that give equal text can read each other's packed bytes. By default, the device and the release.
  virtual std::string packed_layout() const;

  // ---- Measuring

  // All the memory that `allocate` draws on. By default, the host's.
  virtual size_t memory_bytes() const;
  virtual absl::StatusOr<Buffer> allocate(size_t bytes) const = 0;
  // Between host and device memory in any direction. Waits for the device's earlier work, and for the copy.
  virtual absl::Status copy(void* to, const void* from, size_t bytes) const = 0;
  // How many bytes of operands a timing must rotate through to be fair on this device; 0 for warm timing.
  virtual size_t rotation_bytes() const { return 0; }
  // Prepares `calls` runs that take `sets` in turn. The plan and the operands must outlive the result.
  // `label` names the runs in a vendor's profiler. By default, a loop under the host's clock.
  virtual absl::StatusOr<Stopwatch> stopwatch(const Plan& plan, std::span<const Operands> sets, int64_t calls,
                                              std::string_view label) const;
  // The kernels that one run launches; empty where no profiler is at hand.
  virtual std::vector<KernelLaunch> profile(const Plan& plan, const Operands& operands) const;
};

class Backend {
 public:
  virtual ~Backend() = default;
  // An error names what is missing, such as a driver or a card.
  virtual absl::StatusOr<std::vector<Device>> devices() const = 0;
  virtual absl::StatusOr<std::unique_ptr<Engine>> open(const EngineOptions& options) const = 0;
};

// A device back end is a module, libgemmdispatch_NAME.so, that exports a function of this name and type.
// It returns null if the module was built from another release than the caller's.
inline constexpr char kModuleEntry[] = "gemmdispatch_backend";
using ModuleEntry = const Backend* (*)(const char* release);

}  // namespace gd
