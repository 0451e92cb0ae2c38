// The arithmetic behind launches, and the calls that we make of cuBLASLt. None of it needs a card.
#include <gtest/gtest.h>

#include "backends/cuda/lt/algorithm.h"
#include "backends/cuda/lt/descriptors.h"
#include "backends/cuda/lt/lt_method.h"
#include "cuda-model/outline.h"

namespace gd::cuda {
namespace {

Call call_of(const char* text) {
  const Problem problem = *parse_problem(text);
  return {problem, dense_strides(problem)};
}

TEST(Occupancy, MatchesHopper) {
  const Hardware h100;
  EXPECT_EQ(blocks_per_sm(h100, {384, 168, 200000}), 1);
  EXPECT_EQ(blocks_per_sm(h100, {256, 64, 0}), 4);
  EXPECT_EQ(blocks_per_sm(h100, {256, 33, 0}), 6);
  EXPECT_EQ(blocks_per_sm(h100, {128, 128, 49152}), 4);
  EXPECT_EQ(blocks_per_sm(h100, {32, 16, 0}), 32);
  EXPECT_EQ(blocks_per_sm(h100, {32, 16, 240000}), 0);
  EXPECT_DOUBLE_EQ(occupancy(h100, {256, 33, 0}), 0.75);
}

// Guards against a refit that goes astray where its timings are few.
TEST(CostModel, LeavesCublasOnlyWhereItIsWeak) {
  const Outline gpu;
  const auto favourite = [methods = make_all_methods(gpu, nullptr)](const char* text) {
    const Call call = call_of(text);
    std::pair<double, std::string> best{INFINITY, ""};
    for (const auto& method : methods) {
      if (!method->takes(call)) continue;
      for (const Config& config : method->guesses(call))
        best = std::min(best, {method->estimate_us(call, config), config.strategy});
    }
    return best.second;
  };
  for (const char* text :
       {"7,9,3000000,1,f32,TN", "6,6,1000000,1,f64,NT", "700000,5,3,1,f32", "5,5,5,90000,f16",
        "1,1024,1024,1,bf16,NT", "3001,3003,1001,1,f16", "6000,32001,1024,1,bf16,NT"})
    EXPECT_NE(favourite(text), "CublasLt") << text;
  for (const char* text :
       {"3072,3072,3072,1,f32", "3072,3072,3072,1,f64", "6144,6144,6144,1,f16", "16384,14336,4096,1,bf16,NT",
        "65536,3072,768,1,bf16,NT", "4096,4096,4096,1,i8,NT"})
    EXPECT_EQ(favourite(text), "CublasLt") << text;
}

TEST(Divisor, IsExactUpTo31Bits) {
  for (const int64_t by : {1, 2, 3, 7, 641, 50257, 1 << 30, (1 << 30) + 1, INT32_MAX}) {
    const Divisor divisor(by);
    for (const int64_t number :
         {int64_t{0}, by - 1, by, INT32_MAX / by * by - 1, INT32_MAX / by * by, int64_t{INT32_MAX}}) {
      const uint32_t sum = (static_cast<uint64_t>(number) * divisor.multiplier >> 32) + number;
      EXPECT_EQ(sum >> divisor.shift, number / by) << number << " / " << by;
    }
  }
}

Panel whole_panel(const char* text) {
  const Call call = call_of(text);
  return pad_panel(call, {call.problem.batch, call.problem.m, call.problem.n}, lt_padding_rules());
}

TEST(Padding, CopiesOnlyWhatIsMisaligned) {
  EXPECT_EQ(whole_panel("1001,1024,1024,1,f16,NT").scratch_bytes(), 0);

  const Panel odd_k = whole_panel("9477,1152,588,1,bf16,NT");
  EXPECT_EQ(odd_k.inner.problem.k, 592);
  EXPECT_GT(odd_k.a_bytes, 0);
  EXPECT_GT(odd_k.b_bytes, 0);
  EXPECT_EQ(odd_k.result, Panel::Result::kInPlace);
  EXPECT_TRUE(is_fully_aligned(odd_k.inner));

  const Panel odd_n = whole_panel("64,1001,64,1,f16");
  EXPECT_EQ(odd_n.a_bytes, 0);
  EXPECT_EQ(odd_n.result, Panel::Result::kCopied);
  EXPECT_TRUE(is_fully_aligned(odd_n.inner));
}

TEST(Padding, LeavesSumsForAnEpilogueThatIsNotFused) {
  for (const char* text : {"64,64,64,1,f16,silu", "64,63,64,1,f16,bias", "64,64,64,1,i8,NT,out=f16"}) {
    const Panel panel = whole_panel(text);
    EXPECT_EQ(panel.result, Panel::Result::kFinished) << text;
    EXPECT_EQ(size_of(panel.inner.problem.out_type), 4) << text;
    EXPECT_FALSE(panel.inner.problem.has_epilogue()) << text;
  }
}

TEST(Padding, PeelsAnOddNAndKeepsToItsScratch) {
  const Call call = call_of("8192,50257,768,1,bf16,NT");
  const std::optional<Extent> full = choose_panels(call, lt_padding_rules(), 64 << 20);
  ASSERT_TRUE(full.has_value());
  int64_t covered = 0;
  for (const PanelKind& kind : panel_kinds(call.problem, *full)) {
    const Panel panel = pad_panel(call, kind.extent, lt_padding_rules());
    EXPECT_LE(panel.scratch_bytes(), 64 << 20);
    EXPECT_EQ(panel.b_bytes > 0, kind.extent.n % 8 != 0);
    covered += kind.count * kind.extent.m * kind.extent.n;
  }
  EXPECT_EQ(covered, 8192 * 50257);
  EXPECT_FALSE(choose_panels(call_of("256,256,9000001,1,f16"), lt_padding_rules(), 64 << 20).has_value());
}

template <class T, class Getter, class Descriptor, class Attribute>
T read(Getter get, Descriptor& descriptor, Attribute attribute) {
  T value{};
  size_t written = 0;
  EXPECT_EQ(get(&descriptor, attribute, &value, sizeof(value), &written), CUBLAS_STATUS_SUCCESS);
  return value;
}

std::array<int64_t, 3> shape_of(cublasLtMatrixLayoutOpaque_t& layout) {
  return {read<int64_t>(cublasLtMatrixLayoutGetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_ROWS),
          read<int64_t>(cublasLtMatrixLayoutGetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_COLS),
          read<int64_t>(cublasLtMatrixLayoutGetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_LD)};
}

TEST(LtDescriptors, SwapTheOperandsInEachLayout) {
  struct Expected {
    const char* problem;
    std::array<int64_t, 3> a, b;  // cuBLASLt's: rows, columns, ld
    int op_a, op_b;
  };
  for (const Expected& e : {Expected{"2,3,5,1,f32,NN", {3, 5, 3}, {5, 2, 5}, CUBLAS_OP_N, CUBLAS_OP_N},
                            Expected{"2,3,5,1,f32,NT", {5, 3, 5}, {5, 2, 5}, CUBLAS_OP_T, CUBLAS_OP_N},
                            Expected{"2,3,5,1,f32,TN", {3, 5, 3}, {2, 5, 2}, CUBLAS_OP_N, CUBLAS_OP_T},
                            Expected{"2,3,5,1,f32,TT", {5, 3, 5}, {2, 5, 2}, CUBLAS_OP_T, CUBLAS_OP_T}}) {
    SCOPED_TRACE(e.problem);
    LtDescriptors d = *LtDescriptors::create(call_of(e.problem));
    EXPECT_EQ(shape_of(d.a), e.a);
    EXPECT_EQ(shape_of(d.b), e.b);
    EXPECT_EQ(shape_of(d.c), (std::array<int64_t, 3>{3, 2, 3}));
    EXPECT_EQ(read<int32_t>(cublasLtMatmulDescGetAttribute, d.matmul, CUBLASLT_MATMUL_DESC_TRANSA), e.op_a);
    EXPECT_EQ(read<int32_t>(cublasLtMatmulDescGetAttribute, d.matmul, CUBLASLT_MATMUL_DESC_TRANSB), e.op_b);
  }
}

TEST(LtDescriptors, SwapBatchStridesAndAlignmentsToo) {
  LtDescriptors d = *LtDescriptors::create(call_of("2,8,6,9,f16,broadcast_b,bias=row"));
  const auto stride = CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET;
  EXPECT_EQ(read<int64_t>(cublasLtMatrixLayoutGetAttribute, d.a, stride), 0);
  EXPECT_EQ(read<int64_t>(cublasLtMatrixLayoutGetAttribute, d.b, stride), 12);
  EXPECT_EQ(read<int32_t>(cublasLtMatrixLayoutGetAttribute, d.c, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT), 9);
  const auto get = cublasLtMatmulPreferenceGetAttribute;
  EXPECT_EQ(read<int32_t>(get, d.preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES), 16);
  EXPECT_EQ(read<int32_t>(get, d.preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES), 4);
}

TEST(LtDescriptors, LoosenPrecisionOnlyOnRequest) {
  struct Expected {
    const char* problem;
    cublasComputeType_t compute;
    cudaDataType_t scalar;
    bool may_round_splits;
  };
  for (const Expected& e : {Expected{"8,8,8,1,f32", CUBLAS_COMPUTE_32F, CUDA_R_32F, true},
                            Expected{"8,8,8,1,f32,tf32", CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F, true},
                            Expected{"8,8,8,1,f64", CUBLAS_COMPUTE_64F, CUDA_R_64F, true},
                            Expected{"8,8,8,1,f16", CUBLAS_COMPUTE_32F, CUDA_R_32F, false},
                            Expected{"8,8,8,1,bf16", CUBLAS_COMPUTE_32F, CUDA_R_32F, false},
                            Expected{"8,8,8,1,f16,acc=f16", CUBLAS_COMPUTE_16F, CUDA_R_16F, true},
                            Expected{"8,8,8,1,i8", CUBLAS_COMPUTE_32I, CUDA_R_32I, true},
                            Expected{"8,8,8,1,e4m3", CUBLAS_COMPUTE_32F, CUDA_R_32F, false}}) {
    const LtDescriptors d = *LtDescriptors::create(call_of(e.problem));
    EXPECT_EQ(d.compute, e.compute) << e.problem;
    EXPECT_EQ(d.scalar, e.scalar) << e.problem;
    EXPECT_EQ((d.reductions & CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE) != 0, e.may_round_splits) << e.problem;
  }
  EXPECT_EQ(*static_cast<const uint16_t*>(LtScalar(CUDA_R_16F, -2).get()), 0xc000);
  EXPECT_EQ(*static_cast<const int32_t*>(LtScalar(CUDA_R_32I, -2).get()), -2);
}

TEST(LtDescriptors, FuseOnlyWhatCublasGetsRight) {
  for (const char* text : {"8,8,8,1,f16,bias,gelu_tanh", "7,7,7,1,f32,bias,relu", "7,7,7,1,bf16"}) {
    EXPECT_TRUE(lt_fuses(call_of(text))) << text;
  }
  for (const char* text : {"8,8,8,1,f16,gelu", "8,8,8,1,f16,silu", "8,8,8,1,f16,bias=row", "8,7,8,1,f16,bias",
                           "8,8,8,1,f64,gelu_tanh", "16,16,16,1,e4m3,NT,row_scale"}) {
    EXPECT_FALSE(lt_fuses(call_of(text))) << text;
  }
}

TEST(LtAlgorithm, SurvivesItsText) {
  const Config stored = *parse_config(
      "CublasLt algorithm=0 cluster=9 custom=3 inner_shape=1 reduction=2 split_k=4 stages=35 swizzle=1 "
      "tile=448");
  ASSERT_TRUE(check_algorithm_config(stored).ok());
  cublasLtMatmulAlgo_t algorithm{};
  ASSERT_TRUE(configure(stored, algorithm).ok());
  EXPECT_EQ(to_string(to_config("CublasLt", algorithm)), to_string(stored));

  Config edited = stored;
  edited.params["cluster"] = 70000;
  EXPECT_FALSE(check_algorithm_config(edited).ok());
  edited.params.erase("cluster");
  EXPECT_FALSE(check_algorithm_config(edited).ok());
}

}  // namespace
}  // namespace gd::cuda
