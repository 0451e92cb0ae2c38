#include "dispatch/call.h"

#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "dispatch/fallback.h"

namespace gd {
namespace {

uintptr_t element_bytes(const gd_matrix& view) { return size_of(static_cast<DType>(view.type)); }

bool is_int32(double value) {
  using Limits = std::numeric_limits<int32_t>;
  return value >= Limits::min() && value <= Limits::max() && value == std::trunc(value);
}

absl::StatusOr<Events> events_for(const Engine& engine, const gd_events& given) {
  if (!engine.has_events()) return absl::InvalidArgumentError("only OpenCL takes events");
  if (given.size != sizeof given) return absl::InvalidArgumentError("the size field of the events is wrong");
  if (given.wait_count > 0 && given.wait == nullptr)
    return absl::InvalidArgumentError("the wait list is null");
  return Events{given.wait_count, given.wait, given.done};
}

absl::StatusOr<std::unique_ptr<Plan>> plan_scaling(const Engine& engine, Problem problem,
                                                   const Strides& given) {
  problem.k = 0;
  problem.packed = false;
  Strides strides = dense_strides(problem);
  strides.ldc = given.ldc;
  strides.batch_c = given.batch_c;
  problem = with_strides(problem, strides);
  GD_ASSIGN_OR_RETURN(const Config config, engine.default_config(problem, strides));
  return engine.plan(problem, strides, config);
}

}  // namespace

Call::Call(const Request& request, const Geometry& geometry, std::shared_ptr<const Engine> engine,
           void* stream)
    : swapped_(geometry.swapped),
      integer_c_(request.c.type == GD_I32),
      stream_(stream),
      epilogue_(request.options),
      a_{geometry.a, element_bytes(request.a) - 1},
      b_{geometry.b, element_bytes(request.b) - 1},
      c_{geometry.c, element_bytes(request.c) - 1},
      engine_(std::move(engine)) {
  for (Operand* input : {&a_, &b_}) {
    input->reach = input->footprint.span() - 1;
    input->near = input->reach + c_.footprint.span();
  }
  const auto vector = [&](uint32_t which, int64_t length, uintptr_t bytes) {
    const bool used = (epilogue_.vectors & which) != 0 && !geometry.c.empty();
    return used ? Operand{Footprint(length * bytes, {}, {}), bytes - 1} : Operand();
  };
  const gd_matrix& c = request.c;
  bias_ =
      vector(Epilogue::kBias, epilogue_.bias_axis == GD_BIAS_PER_ROW ? c.rows : c.columns, element_bytes(c));
  row_scale_ = vector(Epilogue::kRowScale, c.rows, sizeof(float));
  column_scale_ = vector(Epilogue::kColumnScale, c.columns, sizeof(float));
}

absl::StatusOr<Call> Call::prepare(const Request& request, std::shared_ptr<const Engine> engine,
                                   const Chooser& chooser, void* stream) {
  GD_ASSIGN_OR_RETURN(const Geometry geometry, geometry_of(request));
  Call call(request, geometry, std::move(engine), stream);
  if (geometry.c.empty()) return call;
  if (const absl::Status status = call.bind(geometry, chooser); !status.ok()) {
    return absl::Status(status.code(), absl::StrCat(call.description_.problem, ": ", status.message()));
  }
  return call;
}

absl::Status Call::bind(const Geometry& geometry, const Chooser& chooser) {
  const Problem& problem = geometry.problem;
  description_.problem = to_string(problem);
  scaling_ = std::make_unique<Scaling>();
  scaling_->problem = problem;
  scaling_->strides = geometry.strides;
  // A device's first run with alpha = 0 may be in a graph's capture, where nothing can be planned.
  if (engine_->threads() == 0) scaling().IgnoreError();
  if (problem.k == 0) {
    description_.source = to_string(Source::kDefault);
    description_.reason = "K is 0";
    return scaling().status();
  }

  GD_ASSIGN_OR_RETURN(Choice choice, chooser.choose(problem, geometry.strides));
  GD_ASSIGN_OR_RETURN(product_, plan_or_fall_back(*engine_, problem, geometry.strides, choice));
  plain_ = epilogue_.vectors == 0 && !integer_c_;
  meter_ = Meter::of(*engine_, problem, geometry.strides, choice);
  if (meter_.is_on() && std::exchange(plain_, false)) meter_.allow_inline_counting();

  description_.config = to_string(choice.config);
  description_.source = to_string(choice.source);
  description_.reason = std::move(choice.reason);
  for (const auto& [row, reason] : choice.passed_over) {
    if (row->problem != description_.problem) continue;
    absl::StrAppend(&description_.reason, "; passed over ", row->config, ": ", reason);
  }
  return absl::OkStatus();
}

const absl::StatusOr<std::unique_ptr<Plan>>& Call::scaling() const {
  Scaling& s = *scaling_;
  std::call_once(s.planned, [&] { s.plan = plan_scaling(*engine_, s.problem, s.strides); });
  return s.plan;
}

absl::Status Call::check_pointer(const char* name, const Operand& operand, const void* data,
                                 const void* c) const {
  const auto refuse = [&](const char* fault) {
    return absl::InvalidArgumentError(absl::StrCat(name, fault));
  };
  if (operand.footprint.empty()) return absl::OkStatus();
  if (!operand.holds(data))
    return refuse(data == nullptr ? " is null" : " is not aligned to its element's size");
  if (&operand != &c_ && c_overlaps(c, operand, data)) return refuse(" shares memory with C");
  return absl::OkStatus();
}

absl::Status Call::check_and_run(Operands&& operands, const gd_events* given) const {
  Events events;
  if (given != nullptr) {
    GD_ASSIGN_OR_RETURN(events, events_for(*engine_, *given));
    operands.events = &events;
  }
  if (c_.footprint.empty()) return engine_->skip(operands);
  const bool multiplies = product_ != nullptr && operands.alpha != 0;
  GD_RETURN_IF_ERROR(check_pointer("C", c_, operands.c, operands.c));
  if (multiplies) {
    GD_RETURN_IF_ERROR(check_pointer("A", a_, operands.a, operands.c));
    GD_RETURN_IF_ERROR(check_pointer("B", b_, operands.b, operands.c));
  }
  GD_RETURN_IF_ERROR(check_pointer("the bias", bias_, operands.bias, operands.c));
  GD_RETURN_IF_ERROR(check_pointer("the row scale", row_scale_, operands.row_scale, operands.c));
  GD_RETURN_IF_ERROR(check_pointer("the column scale", column_scale_, operands.column_scale, operands.c));
  if (integer_c_ && !(is_int32(operands.alpha) && is_int32(operands.beta))) {
    return absl::InvalidArgumentError("with an i32 C, alpha and beta must be 32-bit whole numbers");
  }

  if (swapped_) {
    std::swap(operands.a, operands.b);
    std::swap(operands.row_scale, operands.column_scale);
  }
  if (multiplies) return meter_.is_on() ? meter_.run(*product_, operands) : product_->run(operands);
  GD_RETURN_IF_ERROR(scaling().status());
  operands.alpha = 0;                    // an infinite alpha times an empty sum is no NaN in BLAS
  operands.a = operands.b = operands.c;  // they are not read, but no offset may be added to null
  return (*scaling())->run(operands);
}

}  // namespace gd
