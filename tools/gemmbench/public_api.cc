#include "public_api.h"

#include "core/status.h"
#include "dispatch/backends.h"
#include "function_plan.h"
#include "gemmdispatch/gemmdispatch.h"

namespace gd {
namespace {

absl::Status checked(gd_status status) {
  if (status == GD_OK) return absl::OkStatus();
  return {status == GD_UNSUPPORTED ? absl::StatusCode::kUnimplemented : absl::StatusCode::kUnknown,
          gd_last_error()};
}

gd_matrix view(DType type, int64_t rows, int64_t columns, bool transposed, int64_t ld, int64_t batch,
               int64_t batch_stride) {
  return {.size = sizeof(gd_matrix),
          .type = static_cast<int32_t>(type),
          .rows = rows,
          .columns = columns,
          .row_stride = transposed ? 1 : ld,
          .column_stride = transposed ? ld : 1,
          .batch = batch,
          .batch_stride = batch_stride};
}

struct Call {
  std::shared_ptr<gd_context> context;
  gd_matrix a, b, c;
  gd_options options;
  bool plain;  // an application would pass no options
  bool packed;
  std::shared_ptr<gd_plan> plan;
  PackedWeights weights;

  // The view of B to multiply by.
  absl::StatusOr<gd_matrix> packed_view(const void* data) {
    std::shared_ptr<void>& slot = weights[data];
    if (slot == nullptr) {
      b.data = data;
      gd_weights* made = nullptr;
      GD_RETURN_IF_ERROR(checked(gd_weights_pack(context.get(), &b, a.type, &made)));
      slot = std::shared_ptr<gd_weights>(made, gd_weights_destroy);
    }
    return gd_weights_matrix(static_cast<const gd_weights*>(slot.get()));
  }

  absl::Status operator()(const Operands& operands) {
    if (!packed) {
      b.data = operands.b;
      return multiply(operands, b);
    }
    GD_ASSIGN_OR_RETURN(const gd_matrix weights_view, packed_view(operands.b));
    return multiply(operands, weights_view);
  }

  absl::Status multiply(const Operands& operands, const gd_matrix& right) {
    const gd_options* given = nullptr;
    if (!plain) {
      options.bias = operands.bias;
      options.row_scale = operands.row_scale;
      options.column_scale = operands.column_scale;
      options.stream = operands.stream;
      options.workspace = operands.workspace;
      options.workspace_bytes = operands.workspace_bytes;
      given = &options;
    }
    if (plan != nullptr) {
      return checked(
          gd_plan_run(plan.get(), operands.alpha, operands.a, right.data, operands.beta, operands.c, given));
    }
    a.data = operands.a;
    c.data = operands.c;
    return checked(gd_gemm(context.get(), operands.alpha, &a, &right, operands.beta, &c, given));
  }
};

}  // namespace

absl::StatusOr<PublicApi> PublicApi::open(const BenchOptions& options) {
  const gd_context_options settings{
      .size = sizeof(settings),
      .flags = options.untuned ? uint32_t{GD_NO_DATABASE | GD_NO_SHIPPED_TABLES} : 0,
      .database = options.db.empty() ? nullptr : options.db.c_str(),
      .device = options.device.c_str(),
      .threads = options.threads};
  gd_context* context = nullptr;
  GD_RETURN_IF_ERROR(checked(gd_context_create(&settings, &context)));
  PublicApi api;
  api.context_.reset(context, gd_context_destroy);
  api.planned_ = options.planned;
  GD_ASSIGN_OR_RETURN(const DeviceId id, parse_device_id(options.device));
  api.on_cpu_ = id.backend == "cpu";
  return api;
}

absl::StatusOr<PublicCall> PublicApi::prepare(const Problem& p, const Operands& sample) const {
  const Strides s = dense_strides(p);
  Call call{.context = context_,
            .a = view(p.a_type, p.m, p.k, p.trans_a, s.lda, p.batch, s.batch_a),
            .b = view(p.b_type, p.k, p.n, p.trans_b, s.ldb, p.broadcast_b ? 1 : p.batch, s.batch_b),
            .c = view(p.out_type, p.m, p.n, false, s.ldc, p.batch, s.batch_c),
            .options = {.size = sizeof(gd_options),
                        .activation = static_cast<int32_t>(p.activation),
                        .bias_axis = p.bias == Bias::kRow ? GD_BIAS_PER_ROW : GD_BIAS_PER_COLUMN,
                        .precision = static_cast<int32_t>(p.precision),
                        .bias = sample.bias,
                        .row_scale = sample.row_scale,
                        .column_scale = sample.column_scale},
            .packed = p.packed};
  GD_ASSIGN_OR_RETURN(const gd_matrix b, p.packed ? call.packed_view(sample.b) : call.b);
  gd_plan* made = nullptr;
  GD_RETURN_IF_ERROR(
      checked(gd_plan_create(context_.get(), &call.a, &b, sample.beta, &call.c, &call.options, &made)));
  const std::shared_ptr<gd_plan> plan(made, gd_plan_destroy);
  gd_plan_info info{.size = sizeof(info)};
  GD_RETURN_IF_ERROR(checked(gd_plan_describe(made, &info)));
  if (planned_) call.plan = plan;
  // On a GPU, the peers are given a stream and a workspace too.
  call.plain = on_cpu_ && !p.has_epilogue() && p.precision == Precision::kExact;
  if (call.plain && !p.packed && !planned_) {  // as little around the call as a peer's has
    return PublicCall{
        function_plan([context = context_, a = call.a, b = call.b, c = call.c](const Operands& o) mutable {
          a.data = o.a, b.data = o.b, c.data = o.c;
          return checked(gd_gemm(context.get(), o.alpha, &a, &b, o.beta, &c, nullptr));
        }),
        info.config, info.source};
  }
  return PublicCall{function_plan(std::move(call), on_cpu_ ? 0 : info.workspace_bytes), info.config,
                    info.source};
}

}  // namespace gd
