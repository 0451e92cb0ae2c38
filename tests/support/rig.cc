#include "support/rig.h"

#include <cstring>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace gd::testing {
namespace {

// Finite in every type: a NaN could be read, scaled and written back unseen.
constexpr std::byte kSentinel{0x4B};

absl::Status in_context(const char* context, const absl::Status& status) {
  return status.ok() ? status : absl::Status(status.code(), absl::StrCat(context, ": ", status.message()));
}

}  // namespace

Rig::Rig(const Engine& engine, bool host_memory, const Case& call)
    : engine_(&engine),
      host_memory_(host_memory),
      offers_half_a_workspace_(call.seed % 4 == 0),
      inputs_(call.problem, call.strides, call.alpha, call.beta, call.seed),
      reference_(inputs_, sample_grid(call.problem)),
      operands_{.alpha = call.alpha, .beta = call.beta} {
  if (NotFinite::suits(call.problem) && call.seed % 6 < 3) not_finite_.emplace(inputs_, call.seed);
}

absl::StatusOr<Rig> Rig::create(const Engine& engine, bool host_memory, const Case& call) {
  Rig rig(engine, host_memory, call);
  const Inputs& inputs = rig.inputs_;
  Operands& operands = rig.operands_;
  GD_ASSIGN_OR_RETURN(operands.a, rig.place(inputs.a, call.a));
  GD_ASSIGN_OR_RETURN(operands.b, rig.place(inputs.b, call.b));
  GD_ASSIGN_OR_RETURN(operands.bias, rig.place(inputs.bias, call.vectors));
  GD_ASSIGN_OR_RETURN(const void* row_scale, rig.place(inputs.row_scale, call.vectors));
  GD_ASSIGN_OR_RETURN(const void* column_scale, rig.place(inputs.column_scale, call.vectors));
  operands.row_scale = static_cast<const float*>(row_scale);
  operands.column_scale = static_cast<const float*>(column_scale);

  rig.unpacked_b_ = operands.b;
  if (call.problem.packed) {
    GD_ASSIGN_OR_RETURN(const size_t bytes, engine.packed_bytes(call.problem));
    const Placement placement = bytes % 256 == 0 ? Placement::kFlushEnd : Placement::kAligned;
    GD_ASSIGN_OR_RETURN(Region packed, rig.make_region({.bytes = bytes, .placement = placement}));
    GD_RETURN_IF_ERROR(packed.reset());
    GD_RETURN_IF_ERROR(engine.pack(call.problem, call.strides, operands.b, packed.operand()));
    operands.b = rig.read_only_.emplace_back(std::move(packed)).operand();
  }

  const DType out = call.problem.out_type;
  GD_ASSIGN_OR_RETURN(rig.c_, rig.make_region({inputs.c.bytes(), size_of(out), call.c, kSentinel, true}));
  rig.c_.draw(inputs.c);
  operands.c = rig.c_.operand();
  return rig;
}

absl::StatusOr<Region> Rig::make_region(const Region::Request& request) const {
  return Region::create(*engine_, host_memory_, request);
}

absl::StatusOr<const std::byte*> Rig::place(const Input& input, Placement placement) {
  if (input.bytes() == 0) return nullptr;
  GD_ASSIGN_OR_RETURN(Region region, make_region({input.bytes(), size_of(input.type()), placement}));
  region.draw(input);
  GD_RETURN_IF_ERROR(region.reset());
  return read_only_.emplace_back(std::move(region)).operand();
}

absl::StatusOr<std::vector<std::byte>> Rig::run(const Plan& plan, size_t workspace_bytes) const {
  GD_RETURN_IF_ERROR(c_.reset());
  if (workspace_bytes == 0) {
    GD_RETURN_IF_ERROR(plan.run(operands_));
    return c_.read();
  }
  GD_ASSIGN_OR_RETURN(const Region workspace, make_region({.bytes = workspace_bytes, .margins = true}));
  GD_RETURN_IF_ERROR(workspace.reset());
  Operands operands = operands_;
  operands.workspace = workspace.operand();
  operands.workspace_bytes = workspace_bytes;
  GD_RETURN_IF_ERROR(plan.run(operands));
  GD_ASSIGN_OR_RETURN(std::vector<std::byte> scratch, workspace.read());
  const Layout offered{.columns = static_cast<int64_t>(workspace_bytes)};
  GD_RETURN_IF_ERROR(in_context("the workspace", workspace.check_untouched(std::move(scratch), offered)));
  return c_.read();
}

absl::Status Rig::check(const Plan& plan) const {
  GD_ASSIGN_OR_RETURN(const std::vector<std::byte> first, run(plan, plan.workspace_bytes()));
  std::vector<double> found;
  found.reserve(reference_.offsets().size());
  for (const int64_t offset : reference_.offsets()) {
    found.push_back(load_element(inputs_.c.type(), &first[c_.start()], offset));
  }
  GD_RETURN_IF_ERROR(reference_.check(found));
  GD_RETURN_IF_ERROR(in_context("C", c_.check_untouched(first, inputs_.c.layout())));

  const auto second = run(plan, offers_half_a_workspace_ ? plan.workspace_bytes() / 2 : 0);
  GD_RETURN_IF_ERROR(in_context("without the caller's workspace", second.status()));
  if (std::memcmp(first.data(), second->data(), first.size()) != 0)
    return absl::DataLossError("a second run, without the caller's workspace, gave other bits");
  return not_finite_ ? check_not_finite(plan, first) : absl::OkStatus();
}

absl::Status Rig::check_not_finite(const Plan& plan, const std::vector<std::byte>& clean) const {
  GD_RETURN_IF_ERROR(plant(*not_finite_, /*restore=*/false));
  const auto found = run(plan, 0);
  GD_RETURN_IF_ERROR(plant(*not_finite_, /*restore=*/true));
  GD_RETURN_IF_ERROR(found.status());
  return not_finite_->check(inputs_, &clean[c_.start()], &(*found)[c_.start()]);
}

absl::Status Rig::plant(const NotFinite& values, bool restore) const {
  const auto write = [&](const Input& input, const void* operand, const NotFinite::Planted& planted) {
    const int bytes = size_of(input.type());
    for (const auto& [offset, value] : planted) {
      double element = 0;
      store_element(input.type(), &element, 0, restore ? input.at(offset) : value);
      GD_RETURN_IF_ERROR(
          engine_->copy(static_cast<char*>(const_cast<void*>(operand)) + offset * bytes, &element, bytes));
    }
    return absl::OkStatus();
  };
  GD_RETURN_IF_ERROR(write(inputs_.a, operands_.a, values.a));
  GD_RETURN_IF_ERROR(write(inputs_.b, unpacked_b_, values.b));
  if (!inputs_.problem.packed) return absl::OkStatus();
  return engine_->pack(inputs_.problem, inputs_.strides, unpacked_b_, const_cast<void*>(operands_.b));
}

}  // namespace gd::testing
