// The C interface: checks pointers and struct sizes, and lets no exception or absl::Status out.
#include <atomic>
#include <cstdio>
#include <mutex>
#include <new>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "dispatch/context.h"
#include "dispatch/fork_guard.h"
#include "dispatch/weights.h"
#include "gemmdispatch/gemmdispatch.h"

struct gd_plan : gd::Call {};
struct gd_weights : gd::Weights {};

namespace gd {
namespace {

constexpr std::chrono::seconds kPatience(2);
constexpr gd_options kDefaultOptions{.size = sizeof(gd_options)};
constexpr gd_context_options kDefaultContextOptions{.size = sizeof(gd_context_options)};

// None of these has a destructor, so calls from static destructors work, and exit waits for nothing.
constinit thread_local char last_error[1024] = "";
constinit std::atomic<Context*> default_context = nullptr;
constinit std::mutex default_context_mutex;

[[gnu::noinline]] gd_status fail(gd_status code, absl::string_view message) {
  std::snprintf(last_error, sizeof last_error, "%.*s", static_cast<int>(message.size()), message.data());
  return code;
}

gd_status public_code(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kOutOfRange:
      return GD_INVALID_ARGUMENT;
    case absl::StatusCode::kUnimplemented:
      return GD_UNSUPPORTED;
    case absl::StatusCode::kDataLoss:
      return GD_DATABASE_ERROR;
    case absl::StatusCode::kResourceExhausted:
      return GD_OUT_OF_MEMORY;
    default:
      return GD_DEVICE_ERROR;
  }
}

template <typename Body>
gd_status guarded(const Body& body) {
  try {
    const absl::Status status = body();
    return status.ok() ? GD_OK : fail(public_code(status.code()), status.message());
  } catch (const std::bad_alloc&) {
    return fail(GD_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return fail(GD_INTERNAL_ERROR, error.what());
  }
}

[[gnu::noinline]] absl::Status check_pointer(const void* pointer, const char* name) {
  return pointer != nullptr ? absl::OkStatus() : absl::InvalidArgumentError(absl::StrCat(name, " is null"));
}

template <typename Struct>
bool is_sized(const Struct* value) {
  return __builtin_expect(value != nullptr, 1) && __builtin_expect(value->size == sizeof(Struct), 1);
}

template <typename Struct>
[[gnu::noinline]] absl::Status check_struct(const Struct* value, const char* name) {
  if (is_sized(value)) return absl::OkStatus();
  GD_RETURN_IF_ERROR(check_pointer(value, name));
  return absl::InvalidArgumentError(absl::StrCat("the size field of ", name, " is ", value->size, ", not ",
                                                 sizeof(Struct), ": it is unset, or from a newer release"));
}

[[gnu::noinline]] absl::Status check_structs(const gd_matrix* a, const gd_matrix* b, const gd_matrix* c,
                                             const gd_options* options) {
  GD_RETURN_IF_ERROR(check_struct(a, "the view of A"));
  GD_RETURN_IF_ERROR(check_struct(b, "the view of B"));
  GD_RETURN_IF_ERROR(check_struct(c, "the view of C"));
  return check_struct(options, "the options");
}

// So that a failure leaves the result null.
template <typename Handle>
absl::Status clear_result(Handle** result) {
  GD_RETURN_IF_ERROR(check_pointer(result, "the result's pointer"));
  *result = nullptr;
  return absl::OkStatus();
}

// Null if the handle stands for the default context, and that is not open yet.
Context* opened(gd_context* handle) {
  return handle != nullptr ? reinterpret_cast<Context*>(handle)
                           : default_context.load(std::memory_order_acquire);
}

[[gnu::noinline]] absl::StatusOr<Context*> resolve(gd_context* handle) {
  if (Context* context = opened(handle)) return context;
  const ForkGuard guard;
  const std::lock_guard lock(default_context_mutex);
  if (default_context == nullptr) {
    // Nobody asked for this context, so it does not wait for a busy database.
    GD_ASSIGN_OR_RETURN(auto context, Context::create(kDefaultContextOptions, std::chrono::seconds(0)));
    default_context = context.release();
  }
  return default_context.load();
}

}  // namespace
}  // namespace gd

using namespace gd;

const char* gd_last_error() { return last_error; }

const char* gd_version() { return GD_RELEASE; }

gd_status gd_context_create(const gd_context_options* options, gd_context** context) {
  if (options == nullptr) options = &kDefaultContextOptions;
  return guarded([&] {
    GD_RETURN_IF_ERROR(clear_result(context));
    GD_RETURN_IF_ERROR(check_struct(options, "the context's options"));
    const auto patience = (options->flags & GD_NO_WAITING) != 0 ? std::chrono::seconds(0) : kPatience;
    GD_ASSIGN_OR_RETURN(auto created, Context::create(*options, patience));
    *context = reinterpret_cast<gd_context*>(created.release());
    return absl::OkStatus();
  });
}

void gd_context_destroy(gd_context* context) { delete reinterpret_cast<Context*>(context); }

gd_status gd_context_reload(gd_context* context) {
  return guarded([&] {
    GD_ASSIGN_OR_RETURN(Context* const self, resolve(context));
    return self->reload(kPatience);
  });
}

gd_status gd_context_device_name(gd_context* context, const char** name) {
  return guarded([&] {
    GD_RETURN_IF_ERROR(check_pointer(name, "the result's pointer"));
    GD_ASSIGN_OR_RETURN(Context* const self, resolve(context));
    *name = self->engine()->device().name.c_str();
    return absl::OkStatus();
  });
}

gd_status gd_context_threads(gd_context* context, int32_t* threads) {
  return guarded([&] {
    GD_RETURN_IF_ERROR(check_pointer(threads, "the result's pointer"));
    GD_ASSIGN_OR_RETURN(Context* const self, resolve(context));
    *threads = self->engine()->threads();
    return absl::OkStatus();
  });
}

void* gd_buffer_address(gd_context* context, void* buffer, size_t offset) {
  void* address = nullptr;
  guarded([&] {
    GD_RETURN_IF_ERROR(check_pointer(buffer, "the buffer"));
    GD_ASSIGN_OR_RETURN(Context* const self, resolve(context));
    GD_ASSIGN_OR_RETURN(address, self->engine()->address_of(buffer, offset));
    return absl::OkStatus();
  });
  return address;
}

// Flattened, so that a warm call is one function from here to the Plan.
[[gnu::flatten]] gd_status gd_gemm(gd_context* context, double alpha, const gd_matrix* a, const gd_matrix* b,
                                   double beta, const gd_matrix* c, const gd_options* options) {
  return guarded([&] {
    Context* self = opened(context);
    if (self == nullptr || !is_sized(a) || !is_sized(b) || !is_sized(c) ||
        (options != nullptr && !is_sized(options))) [[unlikely]] {
      GD_RETURN_IF_ERROR(check_structs(a, b, c, options != nullptr ? options : &kDefaultOptions));
      GD_ASSIGN_OR_RETURN(self, resolve(context));
    }
    // The compiler drops all the tests of options that it knows.
    if (options == nullptr) return self->gemm(alpha, *a, *b, beta, *c, kDefaultOptions);
    return self->gemm(alpha, *a, *b, beta, *c, *options);
  });
}

gd_status gd_plan_create(gd_context* context, const gd_matrix* a, const gd_matrix* b, double beta,
                         const gd_matrix* c, const gd_options* options, gd_plan** plan) {
  if (options == nullptr) options = &kDefaultOptions;
  return guarded([&] {
    GD_RETURN_IF_ERROR(clear_result(plan));
    GD_RETURN_IF_ERROR(check_structs(a, b, c, options));
    GD_ASSIGN_OR_RETURN(Context* const self, resolve(context));
    GD_ASSIGN_OR_RETURN(Call call, self->prepare({*a, *b, *c, *options, beta != 0}));
    *plan = new gd_plan{std::move(call)};
    return absl::OkStatus();
  });
}

void gd_plan_destroy(gd_plan* plan) { delete plan; }

[[gnu::flatten]] gd_status gd_plan_run(const gd_plan* plan, double alpha, const void* a, const void* b,
                                       double beta, void* c, const gd_options* options) {
  if (options == nullptr) options = &kDefaultOptions;
  return guarded([&] {
    if (plan == nullptr || !is_sized(options) || plan->epilogue() != Epilogue(*options)) [[unlikely]] {
      GD_RETURN_IF_ERROR(check_pointer(plan, "the plan"));
      GD_RETURN_IF_ERROR(check_struct(options, "the options"));
      return absl::InvalidArgumentError(
          "the options differ from the plan's in bias, scales, activation or precision");
    }
    return plan->run(alpha, a, b, beta, c, *options);
  });
}

gd_status gd_plan_describe(const gd_plan* plan, gd_plan_info* info) {
  return guarded([&] {
    GD_RETURN_IF_ERROR(check_pointer(plan, "the plan"));
    GD_RETURN_IF_ERROR(check_struct(info, "the plan's info"));
    const auto& [problem, config, source, reason] = plan->description();
    *info = {info->size,     problem.c_str(), config.c_str(),
             source.c_str(), reason.c_str(),  plan->workspace_bytes()};
    return absl::OkStatus();
  });
}

gd_status gd_weights_pack(gd_context* context, const gd_matrix* b, int32_t a_type, gd_weights** weights) {
  return guarded([&] {
    GD_RETURN_IF_ERROR(clear_result(weights));
    GD_RETURN_IF_ERROR(check_struct(b, "the view of B"));
    GD_ASSIGN_OR_RETURN(Context* const self, resolve(context));
    GD_ASSIGN_OR_RETURN(Weights packed, Weights::pack(self->engine(), *b, a_type));
    *weights = new gd_weights{std::move(packed)};
    return absl::OkStatus();
  });
}

void gd_weights_destroy(gd_weights* weights) { delete weights; }

gd_matrix gd_weights_matrix(const gd_weights* weights) {
  return weights == nullptr ? gd_matrix{} : weights->matrix();
}

size_t gd_weights_saved_size(const gd_weights* weights) {
  return weights == nullptr ? 0 : weights->saved_size();
}

gd_status gd_weights_save(const gd_weights* weights, void* bytes, size_t size) {
  return guarded([&] {
    GD_RETURN_IF_ERROR(check_pointer(weights, "the weights' pointer"));
    GD_RETURN_IF_ERROR(check_pointer(bytes, "the bytes' pointer"));
    return weights->save({static_cast<std::byte*>(bytes), size});
  });
}

gd_status gd_weights_map(gd_context* context, const void* bytes, size_t size, gd_weights** weights) {
  return guarded([&] {
    GD_RETURN_IF_ERROR(clear_result(weights));
    GD_RETURN_IF_ERROR(check_pointer(bytes, "the bytes' pointer"));
    GD_ASSIGN_OR_RETURN(Context* const self, resolve(context));
    GD_ASSIGN_OR_RETURN(Weights mapped,
                        Weights::map(self->engine(), {static_cast<const std::byte*>(bytes), size}));
    *weights = new gd_weights{std::move(mapped)};
    return absl::OkStatus();
  });
}
