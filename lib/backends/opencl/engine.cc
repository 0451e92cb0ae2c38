#include "backends/opencl/engine.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "backends/opencl/driver/launcher.h"
#include "backends/opencl/planning/guesses.h"
#include "backends/opencl/planning/layout.h"
#include "core/status.h"

namespace gd::opencl {
namespace {

absl::StatusOr<Recipe> recipe_for(const Call& call, const Config& config) {
  GD_ASSIGN_OR_RETURN(const Tiling tiling, read_tiling(call, config));
  return make_recipe(call, tiling);
}

class TiledEngine final : public OpenClEngine {
 public:
  TiledEngine(Session session, const Hardware& hardware, bool save_programs)
      : hardware_(hardware),
        device_(describe(session.device)),
        launcher_(std::move(session), save_programs, /*rehearses=*/hardware.cpu) {}

  const Device& device() const override { return device_; }
  std::string version(std::string_view /*strategy*/) const override { return "1"; }
  cl_command_queue queue() const override { return session().queue(); }
  std::optional<Location> location_of(const void* address) const override { return locate(address); }

  // ---- Choosing

  absl::StatusOr<Config> default_config(const Problem& problem, const Strides& strides) const override {
    const Call call{hardware_, problem, strides};
    absl::Status why_not = call.check();
    for (const Tiling& guess : guesses(call)) {
      Config config = to_config(call, guess);
      const absl::Status status = check(problem, strides, config);
      if (status.ok()) return config;
      why_not.Update(status);
    }
    return absl::UnimplementedError(why_not.message());
  }

  absl::Status check(const Problem& problem, const Strides& strides, const Config& config) const override {
    return recipe_for({hardware_, problem, strides}, config).status();
  }

  double estimate_ms(const Problem& problem, const Strides& strides, const Config& config) const override {
    const Call call{hardware_, problem, strides};
    const absl::StatusOr<Tiling> tiling = read_tiling(call, config);
    return tiling.ok() ? opencl::estimate_ms(call, *tiling) : INFINITY;
  }

  // ---- Searching

  std::vector<Strategy> strategies(const Problem& problem, const Strides& strides) const override {
    const Call call{hardware_, problem, strides};
    const std::vector<Config> starts = candidates(problem, strides);
    std::vector<Strategy> all;
    for (const Method method : methods_for(call)) {
      Strategy space = space_of(call, method);
      if (std::ranges::count(starts, space.name, &Config::strategy) > 0) all.push_back(std::move(space));
    }
    return all;
  }

  std::vector<Config> candidates(const Problem& problem, const Strides& strides) const override {
    const Call call{hardware_, problem, strides};
    std::vector<Config> all;
    for (const Tiling& guess : guesses(call)) {
      Config config = to_config(call, guess);
      if (std::ranges::count(all, config) == 0 && check(problem, strides, config).ok())
        all.push_back(std::move(config));
    }
    return all;
  }

  std::vector<Config> neighbours(const Problem& problem, const Strides& strides,
                                 const Config& config) const override {
    const Call call{hardware_, problem, strides};
    const absl::StatusOr<Tiling> tiling = read_tiling(call, config);
    if (!tiling.ok()) return {};
    // Spelt out, since an imported config leaves its work-group to us.
    const Config centre = to_config(call, *tiling);
    std::vector<Config> steps = Engine::neighbours(problem, strides, centre);
    // A tile that fills the registers can change shape only by trading rows for columns.
    for (size_t i = 0, count = steps.size(); i < count; ++i) {
      if (steps[i].get("n0") == tiling->n0) continue;
      Config traded = steps[i];
      traded.params["m0"] = std::max<int64_t>(tiling->m0 * tiling->n0 / traded.get("n0"), 1);
      steps.push_back(std::move(traded));
    }
    std::erase_if(steps, [&](const Config& step) {
      const absl::StatusOr<Tiling> next = read_tiling(call, step);
      return !next.ok() || !is_promising(call, *next);
    });
    return steps;
  }

  // ---- Running

  absl::StatusOr<std::unique_ptr<Plan>> plan(const Problem& problem, const Strides& strides,
                                             const Config& config) const override {
    GD_ASSIGN_OR_RETURN(Recipe recipe, recipe_for({hardware_, problem, strides}, config));
    // The runtime makes a plan for K = 0 beside every other, and seldom runs it.
    return launcher_.plan(std::move(recipe),
                          problem.k == 0 ? Launcher::Compile::kOnFirstRun : Launcher::Compile::kNow);
  }

  bool compiles() const override { return true; }
  bool has_events() const override { return true; }
  absl::Status skip(const Operands& operands) const override { return launcher_.skip(operands); }

  absl::StatusOr<size_t> packed_bytes(const Problem& problem) const override {
    const Strides strides = dense_strides(problem);
    const Call call{hardware_, problem, strides};
    GD_RETURN_IF_ERROR(call.check());
    return packed_weights(call, 1).bytes();
  }

  absl::Status pack(const Problem& problem, const Strides& strides, const void* b,
                    void* packed) const override {
    GD_ASSIGN_OR_RETURN(Recipe recipe, make_packing_recipe({hardware_, problem, strides}));
    GD_ASSIGN_OR_RETURN(const auto packing, launcher_.plan(std::move(recipe), Launcher::Compile::kNow));
    GD_RETURN_IF_ERROR(finish());
    GD_RETURN_IF_ERROR(packing->run({.b = b, .c = packed}));
    return finish();
  }

  std::string packed_layout() const override { return absl::StrCat("opencl ", device_.family, " panels 1"); }

  absl::StatusOr<void*> address_of(void* handle, size_t offset) const override {
    const cl::Buffer buffer(static_cast<cl_mem>(handle), /*retainObject=*/true);
    if (buffer.getInfo<CL_MEM_CONTEXT>()() != session().context()) {
      return absl::InvalidArgumentError(
          "the buffer is of another cl_context: create the gd_context with one of its queues as the stream");
    }
    return opencl::address_of(buffer(), offset);
  }

  // ---- Measuring

  size_t memory_bytes() const override { return session().device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>(); }

  absl::StatusOr<Buffer> allocate(size_t bytes) const override {
    cl_int code = CL_SUCCESS;
    const cl::Buffer buffer(session().context, CL_MEM_READ_WRITE, std::max<size_t>(bytes, 1), nullptr, &code);
    GD_RETURN_IF_ERROR(to_status(code, "allocating a buffer"));
    GD_ASSIGN_OR_RETURN(void* const start, opencl::address_of(buffer(), 0));
    return Buffer(start, [owned = buffer](void*) mutable { owned = cl::Buffer(); });
  }

  absl::Status copy(void* to, const void* from, size_t bytes) const override {
    if (bytes == 0) return absl::OkStatus();
    GD_RETURN_IF_ERROR(finish());
    const std::optional<Location> target = locate(to);
    const std::optional<Location> source = locate(from);
    cl_int code = CL_SUCCESS;
    if (source && target) {
      code = clEnqueueCopyBuffer(queue(), source->buffer, target->buffer, source->offset, target->offset,
                                 bytes, 0, nullptr, nullptr);
    } else if (source) {
      code = clEnqueueReadBuffer(queue(), source->buffer, CL_TRUE, source->offset, bytes, to, 0, nullptr,
                                 nullptr);
    } else if (target) {
      code = clEnqueueWriteBuffer(queue(), target->buffer, CL_TRUE, target->offset, bytes, from, 0, nullptr,
                                  nullptr);
    } else {
      std::memcpy(to, from, bytes);
    }
    GD_RETURN_IF_ERROR(to_status(code, "copying"));
    return finish();
  }

  // The host's clock around a series of calls, so launching costs count as they do in an application.
  absl::StatusOr<Stopwatch> stopwatch(const Plan& plan, std::span<const Operands> sets, int64_t calls,
                                      std::string_view label) const override {
    GD_ASSIGN_OR_RETURN(Stopwatch enqueue, Engine::stopwatch(plan, sets, calls, label));
    return [this, calls, enqueue = std::move(enqueue)]() -> absl::StatusOr<double> {
      GD_RETURN_IF_ERROR(finish());
      const auto start = std::chrono::steady_clock::now();
      GD_RETURN_IF_ERROR(enqueue().status());
      GD_RETURN_IF_ERROR(finish());
      return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() /
             calls;
    };
  }

 private:
  const Session& session() const { return launcher_.session(); }
  absl::Status finish() const { return to_status(session().queue.finish(), "running"); }

  const Hardware hardware_;
  const Device device_;
  mutable Launcher launcher_;
};

}  // namespace

std::unique_ptr<OpenClEngine> make_engine(Session session, const Hardware& hardware, bool save_programs) {
  return std::make_unique<TiledEngine>(std::move(session), hardware, save_programs);
}

}  // namespace gd::opencl
