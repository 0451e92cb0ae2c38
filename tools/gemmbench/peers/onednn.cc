// oneDNN 3, through its C interface: a matmul primitive made beforehand, or dnnl_sgemm.

#include <array>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "batch_loop.h"
#include "core/status.h"
#include "peer.h"

namespace gd {
namespace {

using Handle = std::shared_ptr<void>;
using Dims = std::array<int64_t, 12>;

struct Argument {
  int role;
  void* memory;
};

constexpr int kSource = 1, kDestination = 17, kWeights = 33;
constexpr int kCpuEngine = 1, kInOrderStream = 1, kAnyFormat = 1;
constexpr int kQueryImplementation = 8, kQueryWeights = 131;

// 0 is oneDNN's undefined type, which it refuses.
int data_type(DType type) {
  constexpr std::array kTypes = {DType::kF16, DType::kBF16, DType::kF32, DType::kI32, DType::kI8, DType::kU8};
  const auto* const found = std::find(kTypes.begin(), kTypes.end(), type);
  return found == kTypes.end() ? 0 : static_cast<int>(found - kTypes.begin()) + 1;
}

class Matmul {
 public:
  explicit Matmul(const PeerCall& call)
      : call_(call),
        execute_(call.find<int(void*, void*, int, const Argument*)>("dnnl_primitive_execute")),
        set_data_(call.find<int(void*, const void*)>("dnnl_memory_set_data_handle")) {}

  absl::Status prepare() {
    const Problem& p = call_.problem;
    const Strides& s = call_.strides;
    GD_ASSIGN_OR_RETURN(engine_, make("engine", "engine_create", kCpuEngine, size_t{0}));
    GD_ASSIGN_OR_RETURN(stream_, make("stream", "stream_create", engine_.get(), kInOrderStream));
    GD_ASSIGN_OR_RETURN(const Handle a, describe(p.a_type, p.m, p.k, p.trans_a, s.lda, s.batch_a));
    GD_ASSIGN_OR_RETURN(plain_b_, describe(p.b_type, p.k, p.n, p.trans_b, s.ldb, s.batch_b));
    GD_ASSIGN_OR_RETURN(const Handle c, describe(p.out_type, p.m, p.n, false, s.ldc, s.batch_c));
    GD_ASSIGN_OR_RETURN(const Handle b,
                        p.packed ? describe(p.b_type, p.k, p.n, false, 0, s.batch_b) : plain_b_);
    GD_ASSIGN_OR_RETURN(description_, make("primitive_desc", "matmul_primitive_desc_create", engine_.get(),
                                           a.get(), b.get(), nullptr, c.get(), nullptr));
    const char* implementation = "";
    call_.find<int(void*, int, int, void*)>("dnnl_primitive_desc_query")(
        description_.get(), kQueryImplementation, 0, &implementation);
    // Its reference loops are for testing, and would flatter us a hundredfold.
    if (std::string_view(implementation).starts_with("ref")) return no_routine();
    GD_ASSIGN_OR_RETURN(primitive_, make("primitive", "primitive_create", description_.get()));
    GD_ASSIGN_OR_RETURN(a_, make("memory", "memory_create", a.get(), engine_.get(), nullptr));
    GD_ASSIGN_OR_RETURN(b_, make("memory", "memory_create", plain_b_.get(), engine_.get(), nullptr));
    GD_ASSIGN_OR_RETURN(c_, make("memory", "memory_create", c.get(), engine_.get(), nullptr));
    return absl::OkStatus();
  }

  absl::Status operator()(const Operands& operands) {
    if (operands.a != bound_a_) {  // an application binds its buffers once
      bound_a_ = operands.a;
      set_data_(a_.get(), operands.a);
      set_data_(b_.get(), operands.b);
      set_data_(c_.get(), operands.c);
    }
    void* b = b_.get();
    if (call_.problem.packed) {
      Handle& packed = weights_[operands.b];
      if (packed == nullptr) {
        GD_ASSIGN_OR_RETURN(packed, pack());
      }
      b = packed.get();
    }
    return execute(primitive_, {{kSource, a_.get()}, {kWeights, b}, {kDestination, c_.get()}});
  }

 private:
  // Calls dnnl_CREATE(&object, arguments...), for an object that dnnl_KIND_destroy frees.
  template <typename... Arguments>
  absl::StatusOr<Handle> make(const char* kind, const char* create, Arguments... arguments) const {
    void* object = nullptr;
    auto* const function = call_.find<int(void**, Arguments...)>(absl::StrCat("dnnl_", create).c_str());
    if (function == nullptr || function(&object, arguments...) != 0) return no_routine();
    return Handle(object, call_.find<int(void*)>(absl::StrCat("dnnl_", kind, "_destroy").c_str()));
  }

  // With no leading dimension, oneDNN chooses the layout.
  absl::StatusOr<Handle> describe(DType type, int64_t rows, int64_t columns, bool transposed, int64_t ld,
                                  int64_t batch_stride) const {
    const Dims dims = {batch_stride == 0 ? 1 : call_.problem.batch, rows, columns};
    const Dims strides = {batch_stride == 0 ? ld * (transposed ? columns : rows) : batch_stride,
                          transposed ? 1 : ld, transposed ? ld : 1};
    const int skipped = call_.problem.batch == 1 ? 1 : 0;
    if (ld == 0) {
      return make("memory_desc", "memory_desc_create_with_tag", 3 - skipped, &dims[skipped], data_type(type),
                  kAnyFormat);
    }
    return make("memory_desc", "memory_desc_create_with_strides", 3 - skipped, &dims[skipped],
                data_type(type), &strides[skipped]);
  }

  absl::StatusOr<Handle> pack() const {
    void* const layout = call_.find<void*(void*, int, int)>("dnnl_primitive_desc_query_md")(
        description_.get(), kQueryWeights, 0);
    constexpr intptr_t kAllocate = -1;
    GD_ASSIGN_OR_RETURN(Handle packed, make("memory", "memory_create", layout, engine_.get(), kAllocate));
    GD_ASSIGN_OR_RETURN(const Handle description,
                        make("primitive_desc", "reorder_primitive_desc_create", plain_b_.get(), engine_.get(),
                             layout, engine_.get(), nullptr));
    GD_ASSIGN_OR_RETURN(const Handle reorder, make("primitive", "primitive_create", description.get()));
    GD_RETURN_IF_ERROR(execute(reorder, {{kSource, b_.get()}, {kDestination, packed.get()}}));
    return packed;
  }

  // With OpenMP, a primitive has finished when this returns.
  absl::Status execute(const Handle& primitive, std::initializer_list<Argument> arguments) const {
    const int status =
        execute_(primitive.get(), stream_.get(), static_cast<int>(arguments.size()), arguments.begin());
    return status == 0 ? absl::OkStatus() : absl::InternalError(absl::StrCat("oneDNN status ", status));
  }

  PeerCall call_;
  int (*execute_)(void*, void*, int, const Argument*);
  int (*set_data_)(void*, const void*);
  Handle engine_, stream_, plain_b_, description_, primitive_, a_, b_, c_;
  PackedWeights weights_;
  const void* bound_a_ = nullptr;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Plan>> onednn_matmul(PeerCall& call) {
  if (call.problem.reads_c) return no_routine();
  Matmul matmul(call);
  GD_RETURN_IF_ERROR(matmul.prepare());
  return function_plan(std::move(matmul));
}

absl::StatusOr<std::unique_ptr<Plan>> onednn_sgemm(PeerCall& call) {
  auto* const sgemm = call.find<int(char, char, int64_t, int64_t, int64_t, float, const void*, int64_t,
                                    const void*, int64_t, float, void*, int64_t)>("dnnl_sgemm");
  if (sgemm == nullptr || !all_types_are(call.problem, DType::kF32)) return no_routine();
  return batch_loop(call, [sgemm, p = call.problem, s = call.strides](const Operands& operands) {
    return [&, sgemm](const void* a, const void* b, void* c) {
      sgemm(p.trans_a ? 'T' : 'N', p.trans_b ? 'T' : 'N', p.m, p.n, p.k, operands.alpha, a, s.lda, b, s.ldb,
            operands.beta, c, s.ldc);
    };
  });
}

}  // namespace gd
