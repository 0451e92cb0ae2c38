#include "backends/opencl/driver/launcher.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "backends/opencl/driver/addresses.h"
#include "core/status.h"

namespace gd::opencl {
namespace {

constexpr const char* kOperandNames[] = {"A", "B", "C", "the bias", "the row scale", "the column scale"};
constexpr int64_t Offsets::*kOffsets[] = {&Offsets::a,    &Offsets::b,         &Offsets::c,
                                          &Offsets::bias, &Offsets::row_scale, &Offsets::column_scale};

// By Memory.
using Locations = std::array<Location, static_cast<size_t>(Memory::kNone) + 1>;

Location& at(Locations& locations, Memory memory) { return locations[static_cast<size_t>(memory)]; }

// The commands of one call. On a queue that keeps no order, each waits for the one before. Events cost a
// driver microseconds, so there are none that nobody needs.
class Chain {
 public:
  Chain(const Session& session, const Operands& operands)
      : queue_(operands.stream != nullptr ? static_cast<cl_command_queue>(operands.stream) : session.queue(),
               /*retainObject=*/true),
        ordered_(runs_in_order(queue_)),
        events_(operands.events != nullptr ? *operands.events : Events()) {}

  const cl::CommandQueue& queue() const { return queue_; }
  // Null if no event was asked for.
  const cl::Event& last() const { return last_; }
  void ask_for_events() { wants_events_ = true; }

  // `enqueue` takes the last three arguments of a clEnqueue function.
  template <typename Enqueue>
  absl::Status add(const char* doing, const Enqueue& enqueue) {
    const bool first = std::exchange(first_, false);
    const cl_uint count = first ? events_.wait_count : ordered_ ? 0 : 1;
    const cl_event* waits = first ? static_cast<const cl_event*>(events_.wait) : &last_();
    const bool signals = wants_events_ || !ordered_ || events_.done != nullptr;
    cl::Event done;
    GD_RETURN_IF_ERROR(
        to_status(enqueue(count, count == 0 ? nullptr : waits, signals ? &done() : nullptr), doing));
    last_ = std::move(done);
    return absl::OkStatus();
  }

  void hand_over() {
    if (events_.done != nullptr) *static_cast<cl_event*>(events_.done) = std::exchange(last_(), nullptr);
  }

 private:
  const cl::CommandQueue queue_;
  const bool ordered_;
  const Events events_;
  bool first_ = true;
  bool wants_events_ = false;
  cl::Event last_;
};

cl_int set_scalar(cl::Kernel& kernel, cl_uint index, DType type, double value) {
  if (type == DType::kF64) return kernel.setArg(index, value);
  if (type == DType::kF32) return kernel.setArg(index, static_cast<float>(value));
  return kernel.setArg(index, static_cast<int32_t>(value));
}

absl::Status enqueue(const Launch& launch, Kernel& kernel, Locations& locations, const Operands& operands,
                     Chain& chain) {
  const std::lock_guard lock(kernel.mutex);
  const auto set = [](cl_int code) { return to_status(code, "setting a kernel's arguments"); };
  Arguments arguments = launch.arguments;
  cl_uint index = 0;
  for (; index < kOperandCount; ++index) {
    const Location& location = at(locations, launch.memory[index]);
    arguments.offsets.*kOffsets[index] += static_cast<int64_t>(location.offset);
    GD_RETURN_IF_ERROR(set(kernel.handle.setArg(index, sizeof(cl_mem), &location.buffer)));
  }
  const bool writes_c = launch.memory[2] == Memory::kC;
  GD_RETURN_IF_ERROR(set(kernel.handle.setArg(index++, sizeof arguments, &arguments)));
  GD_RETURN_IF_ERROR(
      set(set_scalar(kernel.handle, index++, launch.scalar_type, writes_c ? operands.alpha : 1)));
  GD_RETURN_IF_ERROR(set(set_scalar(kernel.handle, index, launch.scalar_type, writes_c ? operands.beta : 0)));

  std::array<size_t, 3> global = launch.local;
  global[0] *= launch.groups;
  return chain.add("launching a kernel", [&](auto... events) {
    return clEnqueueNDRangeKernel(chain.queue()(), kernel.handle(), 3, nullptr, global.data(),
                                  launch.local.data(), events...);
  });
}

absl::Status fill_image(const ImageShape& shape, Locations& locations, Chain& chain) {
  const Location& from = at(locations, Memory::kWorkspace);
  const size_t origin[] = {0, 0, 0};
  const size_t region[] = {shape.width, shape.height, 1};
  return chain.add("filling an image", [&](auto... events) {
    return clEnqueueCopyBufferToImage(chain.queue()(), from.buffer, at(locations, Memory::kImage).buffer,
                                      from.offset, origin, region, events...);
  });
}

// On a queue of its own, since the caller's may be waiting for an event.
void rehearse(const Session& session, Launch launch, Kernel& kernel) {
  if (launch.memory[1] == Memory::kImage) return;  // unlike a buffer, it may not be null
  const cl::CommandQueue queue(session.context, session.device);
  if (queue() == nullptr) return;
  launch.arguments.grid = {.splits = 1, .groups_m = 1, .groups_n = 1};
  launch.groups = 1;
  const Operands operands{.stream = queue()};
  Chain chain(session, operands);
  Locations nowhere;
  if (enqueue(launch, kernel, nowhere, operands, chain).ok()) queue.finish();
}

}  // namespace

class Launcher::RecipePlan : public Plan {
 public:
  RecipePlan(Launcher& launcher, Recipe recipe) : launcher_(launcher), recipe_(std::move(recipe)) {}

  size_t workspace_bytes() const override { return recipe_.workspace_bytes; }

  const absl::StatusOr<std::vector<Kernel*>>& kernels() const {
    std::call_once(compiled_, [this] { kernels_ = compile(); });
    return kernels_;
  }

  absl::Status run(const Operands& operands) const override {
    GD_RETURN_IF_ERROR(kernels().status());
    GD_ASSIGN_OR_RETURN(Locations locations, locate_operands(operands));
    Chain chain(launcher_.session_, operands);

    // After a failure these are dropped, not reused.
    std::vector<Scratch> borrowed;
    const auto borrow = [&](Memory memory, size_t bytes, const ImageShape& image) {
      GD_ASSIGN_OR_RETURN(Scratch scratch, launcher_.scratch_.take(bytes, image, chain.queue()));
      at(locations, memory) = {borrowed.emplace_back(std::move(scratch)).memory()};
      return absl::OkStatus();
    };
    if (workspace_bytes() > 0 && at(locations, Memory::kWorkspace).buffer == nullptr) {
      GD_RETURN_IF_ERROR(borrow(Memory::kWorkspace, workspace_bytes(), {}));
    }
    if (recipe_.image.width > 0) GD_RETURN_IF_ERROR(borrow(Memory::kImage, 0, recipe_.image));
    // Another queue may not come back, and an event frees its scratch for the rest.
    if (!borrowed.empty() && chain.queue()() != launcher_.session_.queue()) chain.ask_for_events();

    for (size_t i = 0; i < recipe_.launches.size(); ++i) {
      const Launch& launch = recipe_.launches[i];
      if (launch.memory[1] == Memory::kImage) GD_RETURN_IF_ERROR(fill_image(recipe_.image, locations, chain));
      GD_RETURN_IF_ERROR(enqueue(launch, *(*kernels_)[i], locations, operands, chain));
    }
    for (Scratch& scratch : borrowed)
      launcher_.scratch_.give_back(std::move(scratch), chain.queue(), chain.last());
    chain.hand_over();
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::vector<Kernel*>> compile() const {
    std::vector<Kernel*> kernels;
    for (const Launch& launch : recipe_.launches) {
      GD_ASSIGN_OR_RETURN(Kernel* const kernel, launcher_.programs_.kernel(launch.kernel, launch.options));
      if (launch.local[0] * launch.local[1] * launch.local[2] > kernel->max_group) {
        return absl::InternalError(
            absl::StrCat("the compiled kernel allows work-groups of only ", kernel->max_group));
      }
      if (launcher_.rehearses_)
        std::call_once(kernel->rehearsed, rehearse, launcher_.session_, launch, *kernel);
      kernels.push_back(kernel);
    }
    return kernels;
  }

  absl::StatusOr<Locations> locate_operands(const Operands& o) const {
    Locations locations;
    const void* const addresses[] = {o.a, o.b, o.c, o.bias, o.row_scale, o.column_scale};
    for (size_t i = 0; i < kOperandCount; ++i) {
      const size_t bytes = recipe_.operand_bytes[i];
      if (bytes == 0) continue;
      const std::optional<Location> location = locate(addresses[i]);
      if (!location) {
        return absl::InvalidArgumentError(absl::StrCat(
            kOperandNames[i], " is in no OpenCL buffer: take its address from gd_buffer_address"));
      }
      if (location->room < bytes) {
        return absl::InvalidArgumentError(absl::StrCat(kOperandNames[i], " spans ", bytes,
                                                       " bytes, but its buffer has only ", location->room,
                                                       " after its offset"));
      }
      locations[i] = *location;
    }
    if (workspace_bytes() > 0 && o.workspace_bytes >= workspace_bytes()) {
      const std::optional<Location> offered = locate(o.workspace);
      if (offered && offered->room >= workspace_bytes() && offered->offset % 16 == 0) {
        at(locations, Memory::kWorkspace) = *offered;
      }
    }
    return locations;
  }

  Launcher& launcher_;
  const Recipe recipe_;
  mutable std::once_flag compiled_;
  mutable absl::StatusOr<std::vector<Kernel*>> kernels_;
};

absl::StatusOr<std::unique_ptr<Plan>> Launcher::plan(Recipe recipe, Compile when) {
  auto plan = std::make_unique<RecipePlan>(*this, std::move(recipe));
  if (when == Compile::kNow) GD_RETURN_IF_ERROR(plan->kernels().status());
  return plan;
}

absl::Status Launcher::skip(const Operands& operands) const {
  if (operands.events == nullptr) return absl::OkStatus();
  Chain chain(session_, operands);
  GD_RETURN_IF_ERROR(chain.add("enqueuing a marker", [&](auto... events) {
    return clEnqueueMarkerWithWaitList(chain.queue()(), events...);
  }));
  chain.hand_over();
  return absl::OkStatus();
}

}  // namespace gd::opencl
