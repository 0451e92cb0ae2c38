// A thin C++17 layer over gemmdispatch.h, which documents each call. Failures are returned, not thrown.
//
//   namespace gemmd = gemmdispatch;
//   gemmd::Status status = gemmd::gemm(gemmd::row_major(x, m, k), gemmd::row_major(w, k, n),
//                                      gemmd::row_major(y, m, n));
#ifndef GEMMDISPATCH_GEMMDISPATCH_HPP_
#define GEMMDISPATCH_GEMMDISPATCH_HPP_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "gemmdispatch/gemmdispatch.h"

namespace gemmdispatch {

// ---- Errors

class [[nodiscard]] Status {
 public:
  // Takes the message of this thread's latest failure.
  explicit Status(gd_status code = GD_OK) : code_(code) {
    if (code != GD_OK) message_ = gd_last_error();
  }

  bool ok() const { return code_ == GD_OK; }
  gd_status code() const { return code_; }
  const std::string& message() const { return message_; }

 private:
  gd_status code_;
  std::string message_;
};

// A value that may be used only if ok().
template <typename T>
class [[nodiscard]] Result : public Status {
 public:
  Result(gd_status code, T value) : Status(code) {
    if (ok()) value_ = std::move(value);
  }

  T& operator*() & { return value_.value(); }
  const T& operator*() const& { return value_.value(); }
  T operator*() && { return std::move(value_.value()); }
  T* operator->() { return &value_.value(); }
  const T* operator->() const { return &value_.value(); }

 private:
  std::optional<T> value_;
};

// ---- Matrices

// Storage for the types that C++ lacks. For a type of your own, specialise DTypeOf.
enum class F16 : uint16_t {};
enum class BF16 : uint16_t {};
enum class E4M3 : uint8_t {};
enum class E5M2 : uint8_t {};

// clang-format off
template <typename T> struct DTypeOf;
template <> struct DTypeOf<float> { static constexpr gd_dtype value = GD_F32; };
template <> struct DTypeOf<double> { static constexpr gd_dtype value = GD_F64; };
template <> struct DTypeOf<F16> { static constexpr gd_dtype value = GD_F16; };
template <> struct DTypeOf<BF16> { static constexpr gd_dtype value = GD_BF16; };
template <> struct DTypeOf<int8_t> { static constexpr gd_dtype value = GD_I8; };
template <> struct DTypeOf<uint8_t> { static constexpr gd_dtype value = GD_U8; };
template <> struct DTypeOf<int32_t> { static constexpr gd_dtype value = GD_I32; };
template <> struct DTypeOf<E4M3> { static constexpr gd_dtype value = GD_E4M3; };
template <> struct DTypeOf<E5M2> { static constexpr gd_dtype value = GD_E5M2; };
#if defined(__FLT16_MAX__) && !defined(__CUDACC__)
template <> struct DTypeOf<_Float16> { static constexpr gd_dtype value = GD_F16; };
#endif
// clang-format on

// A gd_matrix that remembers whether it may be written to. An input is any gd_matrix.
// Each is built in place: copying a view that was just written stalls for longer than a look-up takes.
template <bool kWritable>
struct View : gd_matrix {
  View transposed() const {
    return {{size, type, columns, rows, column_stride, row_stride, batch, batch_stride, packing, data}};
  }
  View batched(int64_t count, int64_t stride) const {
    return {{size, type, rows, columns, row_stride, column_stride, count, stride, packing, data}};
  }
  // One matrix after another, each with the padding of its leading dimension.
  View batched(int64_t count) const {
    return batched(count, std::max(rows * row_stride, columns * column_stride));
  }
};

using Output = View<true>;

// `ld` is the leading dimension; 0 means dense. The forms with a gd_dtype are for untyped pointers.
template <typename T>
View<!std::is_const_v<T>> row_major(T* data, gd_dtype type, int64_t rows, int64_t columns, int64_t ld = 0) {
  return {{sizeof(gd_matrix), type, rows, columns, ld != 0 ? ld : columns, 1, 1, 0, 0, data}};
}

template <typename T>
auto row_major(T* data, int64_t rows, int64_t columns, int64_t ld = 0) {
  return row_major(data, DTypeOf<std::remove_const_t<T>>::value, rows, columns, ld);
}

template <typename T>
auto column_major(T* data, gd_dtype type, int64_t rows, int64_t columns, int64_t ld = 0) {
  return row_major(data, type, columns, rows, ld).transposed();
}

template <typename T>
auto column_major(T* data, int64_t rows, int64_t columns, int64_t ld = 0) {
  return row_major(data, columns, rows, ld).transposed();
}

// ---- Multiplying

struct Options {
  double alpha = 1;
  double beta = 0;
  const void* bias = nullptr;
  gd_bias_axis bias_axis = GD_BIAS_PER_COLUMN;
  gd_activation activation = GD_IDENTITY;
  const float* row_scale = nullptr;
  const float* column_scale = nullptr;
  gd_precision precision = GD_EXACT;
  void* stream = nullptr;
  void* workspace = nullptr;
  size_t workspace_bytes = 0;
  const gd_events* events = nullptr;
};

namespace internal {

inline gd_options to_c(const Options& o) {
  return {sizeof(gd_options), o.activation, o.bias_axis, o.precision,       o.bias,  o.row_scale,
          o.column_scale,     o.stream,     o.workspace, o.workspace_bytes, o.events};
}

struct Destroy {
  void operator()(gd_context* context) const { gd_context_destroy(context); }
  void operator()(gd_plan* plan) const { gd_plan_destroy(plan); }
  void operator()(gd_weights* weights) const { gd_weights_destroy(weights); }
};

// Owns a handle of the C interface.
template <typename T>
class Handle {
 public:
  explicit Handle(T* handle = nullptr) : handle_(handle) {}
  T* get() const { return handle_.get(); }

 private:
  std::unique_ptr<T, Destroy> handle_;
};

}  // namespace internal

class Plan : public internal::Handle<gd_plan> {
 public:
  using Handle::Handle;

  Status run(const void* a, const void* b, void* c, const Options& options = {}) const {
    const gd_options c_options = internal::to_c(options);
    return Status(gd_plan_run(get(), options.alpha, a, b, options.beta, c, &c_options));
  }

  gd_plan_info info() const {
    gd_plan_info info = {sizeof info, "", "", "", "", 0};
    gd_plan_describe(get(), &info);
    return info;
  }
};

class Weights : public internal::Handle<gd_weights> {
 public:
  using Handle::Handle;

  gd_matrix matrix() const { return gd_weights_matrix(get()); }
  size_t saved_size() const { return gd_weights_saved_size(get()); }
  Status save(void* bytes, size_t size) const { return Status(gd_weights_save(get(), bytes, size)); }
};

struct ContextOptions {
  std::string database;
  std::string device;
  int threads = 0;
  std::string isa;
  gd_parallel_for parallel_for = nullptr;
  void* pool = nullptr;
  void* stream = nullptr;
  uint32_t flags = 0;
};

// Context() stands for the default context.
class Context : public internal::Handle<gd_context> {
 public:
  using Handle::Handle;

  static Result<Context> create(const ContextOptions& o = {}) {
    const gd_context_options options = {sizeof options,   o.flags,   o.database.c_str(),
                                        o.device.c_str(), o.threads, o.isa.c_str(),
                                        o.parallel_for,   o.pool,    o.stream};
    gd_context* context = nullptr;
    const gd_status code = gd_context_create(&options, &context);
    return {code, Context(context)};
  }

  Status reload() const { return Status(gd_context_reload(get())); }

  Result<std::string> device_name() const {
    const char* name = "";
    const gd_status code = gd_context_device_name(get(), &name);
    return {code, name};
  }

  Result<int> threads() const {
    int32_t count = 0;
    const gd_status code = gd_context_threads(get(), &count);
    return {code, count};
  }

  // OpenCL: the address of element `offset` of a cl_mem.
  template <typename T>
  Result<T*> address(void* buffer, size_t offset = 0) const {
    T* const found = static_cast<T*>(gd_buffer_address(get(), buffer, offset * sizeof(T)));
    return {found != nullptr ? GD_OK : GD_INVALID_ARGUMENT, found};
  }

  Status gemm(const gd_matrix& a, const gd_matrix& b, const Output& c, const Options& options = {}) const {
    const gd_options c_options = internal::to_c(options);
    return Status(gd_gemm(get(), options.alpha, &a, &b, options.beta, &c, &c_options));
  }

  Result<Plan> plan(const gd_matrix& a, const gd_matrix& b, const gd_matrix& c,
                    const Options& options = {}) const {
    const gd_options c_options = internal::to_c(options);
    gd_plan* plan = nullptr;
    const gd_status code = gd_plan_create(get(), &a, &b, options.beta, &c, &c_options, &plan);
    return {code, Plan(plan)};
  }

  Result<Weights> pack(const gd_matrix& b, gd_dtype a_type) const {
    gd_weights* weights = nullptr;
    const gd_status code = gd_weights_pack(get(), &b, a_type, &weights);
    return {code, Weights(weights)};
  }

  Result<Weights> map(const void* bytes, size_t size) const {
    gd_weights* weights = nullptr;
    const gd_status code = gd_weights_map(get(), bytes, size, &weights);
    return {code, Weights(weights)};
  }
};

inline Status gemm(const gd_matrix& a, const gd_matrix& b, const Output& c, const Options& options = {}) {
  return Context().gemm(a, b, c, options);
}

}  // namespace gemmdispatch

#endif  // GEMMDISPATCH_GEMMDISPATCH_HPP_
