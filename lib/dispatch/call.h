// A Request bound to its kernels: what a gd_plan holds, and what the plan caches keep.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "dispatch/choose.h"
#include "dispatch/recorder.h"
#include "dispatch/request.h"

namespace gd {

class Call {
 public:
  struct Description {
    std::string problem;
    std::string config;
    std::string source;
    std::string reason;
  };

  // `stream` serves the runs that name none.
  static absl::StatusOr<Call> prepare(const Request& request, std::shared_ptr<const Engine> engine,
                                      const Chooser& chooser, void* stream);

  void skip_overlap_check() {
    checks_overlap_ = false;
    a_.near = b_.near = 0;
  }

  const Epilogue& epilogue() const { return epilogue_; }
  const Description& description() const { return description_; }
  size_t workspace_bytes() const { return product_ == nullptr ? 0 : product_->workspace_bytes(); }

  // `options` must have the call's epilogue. Only what can differ between runs is checked.
  absl::Status run(double alpha, const void* a, const void* b, double beta, void* c,
                   const gd_options& options) const {
    const auto a_at = reinterpret_cast<uintptr_t>(a), b_at = reinterpret_cast<uintptr_t>(b),
               c_at = reinterpret_cast<uintptr_t>(c);
    const bool ordinary = options.events == nullptr && alpha != 0 && a_.holds(a) && b_.holds(b) &&
                          c_.holds(c) && a_.is_clear(a_at - c_at) && b_.is_clear(b_at - c_at) &&
                          (plain_ || meter_.count_inline());
    if (!ordinary) [[unlikely]]
      return check_and_run(operands_of(alpha, a, b, beta, c, options), options.events);
    if (swapped_) [[unlikely]]
      std::swap(a, b);
    return product_->run(operands_of(alpha, a, b, beta, c, options));
  }

 private:
  struct Operand {
    Footprint footprint;
    uintptr_t alignment_mask = 0;  // an element's size, less one
    // It may meet C only if it begins up to `reach` bytes before it, or at one of the next `near` places.
    uintptr_t reach = 0, near = 0;

    bool is_clear(uintptr_t offset_from_c) const { return offset_from_c + reach >= near; }
    bool holds(const void* data) const {
      return data != nullptr && (reinterpret_cast<uintptr_t>(data) & alignment_mask) == 0;
    }
  };

  // The same call with K = 0, for alpha = 0. Few programs need it, so on the CPU it is planned at first use.
  struct Scaling {
    Problem problem;
    Strides strides;
    std::once_flag planned;
    absl::StatusOr<std::unique_ptr<Plan>> plan;
  };

  Call(const Request& request, const Geometry& geometry, std::shared_ptr<const Engine> engine, void* stream);

  absl::Status bind(const Geometry& geometry, const Chooser& chooser);
  const absl::StatusOr<std::unique_ptr<Plan>>& scaling() const;

  bool c_overlaps(const void* c, const Operand& input, const void* data) const {
    return checks_overlap_ && c_.footprint.overlaps(c, input.footprint, data);
  }
  absl::Status check_pointer(const char* name, const Operand& operand, const void* data, const void* c) const;
  Operands operands_of(double alpha, const void* a, const void* b, double beta, void* c,
                       const gd_options& options) const {
    return {a,
            b,
            c,
            alpha,
            beta,
            options.bias,
            options.row_scale,
            options.column_scale,
            options.stream != nullptr ? options.stream : stream_,
            options.workspace,
            options.workspace_bytes};
  }
  absl::Status check_and_run(Operands&& operands, const gd_events* events) const;

  bool plain_ = false;  // has a product, and neither vectors nor an integer C to check, and is not recorded
  bool checks_overlap_ = true;
  bool swapped_;
  bool integer_c_;
  void* stream_;
  Meter meter_;
  Epilogue epilogue_;
  Operand a_, b_, c_, bias_, row_scale_, column_scale_;  // as the caller sees them, not swapped

  std::shared_ptr<const Engine> engine_;  // before the plans, so that it outlives them
  std::unique_ptr<Plan> product_;         // null if K is 0 or C is empty
  std::unique_ptr<Scaling> scaling_;
  Description description_;
};

}  // namespace gd
