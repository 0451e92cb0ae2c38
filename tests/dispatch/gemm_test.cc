// What a call means, on each device. Elements are small whole numbers, so that products are exact:
// tests/conformance bounds the kernels' rounding.
#include <gtest/gtest.h>

#include <cmath>
#include <deque>
#include <random>
#include <set>
#include <vector>

#include "dispatch/backends.h"
#include "gemmdispatch/gemmdispatch.hpp"

namespace gemmdispatch {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

gd::DType dtype(const gd_matrix& view) { return static_cast<gd::DType>(view.type); }

int64_t index(const gd_matrix& view, int64_t item, int64_t i, int64_t j) {
  return (view.batch == 1 ? 0 : item * view.batch_stride) + i * view.row_stride + j * view.column_stride;
}

// In elements, with some to spare that no call may change.
int64_t extent(const gd_matrix& view) {
  return std::max<int64_t>(index(view, view.batch - 1, view.rows - 1, view.columns - 1), 0) + 9;
}

double activate(gd_activation activation, double x) {
  const double values[] = {x, std::max(x, 0.0), x / (1 + std::exp(-x)), x / 2 * std::erfc(-x / std::sqrt(2)),
                           x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)))};
  return values[activation];
}

AssertionResult refused(const Status& status, const std::string& cause,
                        gd_status code = GD_INVALID_ARGUMENT) {
  if (status.code() == code && status.message().find(cause) != std::string::npos) return AssertionSuccess();
  return AssertionFailure() << "status " << status.code() << ": " << status.message();
}

// For what a device back end may lack, which it must then say. The CPU runs everything.
#define SKIP_IF_UNSUPPORTED(call)                                                 \
  if (const Status answer = (call); answer.code() == GD_UNSUPPORTED && !on_cpu()) \
  GTEST_SKIP() << answer.message()

class Gemm : public ::testing::TestWithParam<const char*> {
 protected:
  struct Shape {
    int64_t rows, columns;
    gd_dtype type = GD_F32;
    bool column_major = false;
    int64_t padding = 0;
    int64_t batch = 1;
  };

  static bool on_cpu() { return GetParam() == std::string("cpu"); }

  void SetUp() override {
    auto engine = gd::open_engine(GetParam());
    if (!engine.ok() && !on_cpu()) GTEST_SKIP() << engine.status().message();
    engine_ = std::move(engine).value();
    auto context = Context::create({.device = GetParam(), .flags = GD_NO_DATABASE});
    ASSERT_TRUE(context.ok()) << context.message();
    context_ = *std::move(context);
  }

  // Random, unless `fill` is given.
  Output matrix(const Shape& s, std::optional<double> fill = {}) {
    void* none = nullptr;
    Output view = s.column_major ? column_major(none, s.type, s.rows, s.columns, s.rows + s.padding)
                                 : row_major(none, s.type, s.rows, s.columns, s.columns + s.padding);
    view = view.batched(s.batch, (s.rows + s.padding) * (s.columns + s.padding));
    std::vector<char> host(extent(view) * size_of(dtype(view)));
    for (int64_t i = 0; i < extent(view); ++i) {
      store_element(dtype(view), host.data(), i, fill.value_or(static_cast<int>(random_() % 5) - 2));
    }
    void* data = buffers_.emplace_back(engine_->allocate(host.size()).value()).get();
    EXPECT_TRUE(engine_->copy(data, host.data(), host.size()).ok());
    view.data = data;
    return view;
  }

  const float* scales(int64_t count) { return static_cast<const float*>(matrix({1, count}).data); }

  std::vector<double> read(const gd_matrix& view) const {
    std::vector<char> host(extent(view) * size_of(dtype(view)));
    EXPECT_TRUE(engine_->copy(host.data(), view.data, host.size()).ok());
    std::vector<double> values(extent(view));
    for (size_t i = 0; i < values.size(); ++i) values[i] = load_element(dtype(view), host.data(), i);
    return values;
  }

  // What C's memory must hold afterwards, padding included.
  std::vector<double> expected(const gd_matrix& a, const gd_matrix& b, const gd_matrix& c,
                               const Options& o) const {
    const auto vector = [&](const void* data, int32_t type, int64_t length, double absent) {
      return data == nullptr ? std::vector(length, absent)
                             : read(gd_row_major(data, static_cast<gd_dtype>(type), 1, length));
    };
    const bool bias_per_row = o.bias_axis == GD_BIAS_PER_ROW;
    const auto bias = vector(o.bias, c.type, bias_per_row ? c.rows : c.columns, 0);
    const auto row_scale = vector(o.row_scale, GD_F32, c.rows, 1);
    const auto column_scale = vector(o.column_scale, GD_F32, c.columns, 1);
    const int64_t depth = o.alpha == 0 ? 0 : a.columns;
    const auto x = depth == 0 ? std::vector<double>() : read(a),
               y = depth == 0 ? std::vector<double>() : read(b);
    std::vector<double> z = read(c);
    for (int64_t e = 0; e < c.batch * c.rows * c.columns; ++e) {
      const int64_t item = e / c.columns / c.rows, i = e / c.columns % c.rows, j = e % c.columns;
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum += o.alpha * x[index(a, item, i, k)] * y[index(b, item, k, j)];
      double& out = z[index(c, item, i, j)];
      out = activate(o.activation, row_scale[i] * column_scale[j] * sum + (o.beta == 0 ? 0 : o.beta * out) +
                                       bias[bias_per_row ? i : j]);
    }
    return z;
  }

  AssertionResult holds(const Status& status, const gd_matrix& c, const std::vector<double>& want) const {
    if (!status.ok()) return AssertionFailure() << status.message();
    const std::vector<double> got = read(c);
    for (size_t i = 0; i < got.size(); ++i) {
      // The margin is for the activations.
      if (std::abs(got[i] - want[i]) < 1e-3 || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
      return AssertionFailure() << "element " << i << " of C's memory is " << got[i] << ", not " << want[i];
    }
    return AssertionSuccess();
  }

  AssertionResult computes(const gd_matrix& a, const gd_matrix& b, const Output& c,
                           const Options& options = {}) const {
    const std::vector<double> want = expected(a, b, c, options);
    return holds(context_.gemm(a, b, c, options), c, want);
  }

  std::mt19937 random_{1};
  std::unique_ptr<gd::Engine> engine_;
  std::deque<gd::Buffer> buffers_;
  Context context_;
};

INSTANTIATE_TEST_SUITE_P(, Gemm, ::testing::Values("cpu", "cuda"),
                         [](const auto& info) { return std::string(info.param); });

TEST_P(Gemm, TakesEveryLayoutOfEveryOperand) {
  for (const gd_dtype type : {GD_F32, GD_F64, GD_F16}) {
    for (const auto [m, n, k] :
         {std::array{5, 19, 7}, {16, 8, 24}, {1, 6, 3}, {6, 1, 3}, {3, 4, 1}, {1, 1, 1}}) {
      for (int form = 0; form < 32; ++form) {
        const int padding = (form & 8) != 0 ? 3 : 0, batch = (form & 16) != 0 ? 2 : 1;
        ASSERT_TRUE(computes(matrix({m, k, type, (form & 1) != 0, padding, batch}),
                             matrix({k, n, type, (form & 2) != 0, padding, batch}),
                             matrix({m, n, type, (form & 4) != 0, padding, batch}), {.alpha = 2, .beta = -1}))
            << m << "x" << n << "x" << k << ", type " << type << ", form " << form;
      }
    }
  }
}

TEST_P(Gemm, IgnoresTheStrideAlongASizeOfOne) {
  Output row = matrix({1, 3}), column = matrix({3, 1, GD_F32, false, 4});
  row.row_stride = 0;
  column.column_stride = -7;
  EXPECT_TRUE(computes(row, column, matrix({1, 1})));
  EXPECT_TRUE(computes(column, row, matrix({3, 3})));
}

TEST_P(Gemm, BroadcastsAOrB) {
  for (const bool column_major : {false, true}) {
    const Output a = matrix({.rows = 4, .columns = 5, .batch = 3}),
                 b = matrix({.rows = 5, .columns = 6, .batch = 3});
    const Output c = matrix({4, 6, GD_F32, column_major, 0, 3});
    EXPECT_TRUE(computes(a.batched(1), b, c));
    EXPECT_TRUE(computes(a, b.batched(3, 0), c));
    EXPECT_TRUE(computes(a.batched(3, 0), b.batched(1), c));
  }
}

TEST_P(Gemm, FollowsTheBlasRulesForAlphaBetaAndEmptySizes) {
  const Output a = matrix({4, 5}), b = matrix({5, 6});
  const auto absent = [](int64_t rows, int64_t columns) { return row_major<float>(nullptr, rows, columns); };
  EXPECT_TRUE(computes(a, b, matrix({4, 6}, NAN)));
  EXPECT_TRUE(computes(matrix({4, 5}, NAN), b, matrix({4, 6}), {.alpha = 0, .beta = 3}));
  EXPECT_TRUE(computes(absent(4, 5), absent(5, 6), matrix({4, 6, GD_F32, true, 1}, NAN), {.alpha = 0}));
  EXPECT_TRUE(computes(absent(4, 0), absent(0, 6), matrix({4, 6, GD_F32, false, 1, 2}),
                       {.alpha = INFINITY, .beta = 2}));
  EXPECT_TRUE(context_.gemm(absent(0, 5), b, absent(0, 6)).ok());
  EXPECT_TRUE(context_.gemm(a, absent(5, 0), absent(4, 0)).ok());
  EXPECT_TRUE(computes(a, b, matrix({4, 6}).batched(0)));
}

TEST_P(Gemm, AppliesTheBiasAndActivationInEitherLayoutOfC) {
  const Output a = matrix({5, 4}), b = matrix({4, 9});
  const void* bias = matrix({1, 9}).data;
  SKIP_IF_UNSUPPORTED(context_.plan(a, b, matrix({5, 9}), {.bias = bias, .activation = GD_RELU}));
  for (const bool column_major : {false, true}) {
    for (const gd_bias_axis axis : {GD_BIAS_PER_COLUMN, GD_BIAS_PER_ROW}) {
      for (const gd_activation activation : {GD_IDENTITY, GD_RELU, GD_SILU, GD_GELU, GD_GELU_TANH}) {
        for (const double alpha : {0.5, 0.0}) {
          EXPECT_TRUE(
              computes(a, b, matrix({5, 9, GD_F32, column_major}), {alpha, 1, bias, axis, activation}))
              << column_major << axis << activation << alpha;
        }
      }
    }
  }
}

TEST_P(Gemm, AppliesScalesInEitherLayoutOfC) {
  const Output a = matrix({16, 32, GD_I8}), b = matrix({32, 48, GD_I8, true});
  SKIP_IF_UNSUPPORTED(context_.plan(a, b, matrix({16, 48}), {.row_scale = scales(16)}));
  for (const bool column_major : {false, true}) {
    const Output c = matrix({16, 48, GD_F32, column_major});
    EXPECT_TRUE(computes(a, b, c, {.row_scale = scales(16)}));
    EXPECT_TRUE(computes(a, b, c, {.row_scale = scales(16), .column_scale = scales(48)}));
  }
}

TEST_P(Gemm, AnIntegerCTakesWholeFactorsOnly) {
  const Output a = matrix({16, 32, GD_I8}), b = matrix({32, 16, GD_I8, true}), c = matrix({16, 16, GD_I32});
  SKIP_IF_UNSUPPORTED(context_.plan(a, b, c));
  EXPECT_TRUE(computes(a, b, c, {.alpha = 3, .beta = -1}));
  EXPECT_TRUE(refused(context_.gemm(a, b, c, {.alpha = 0.5, .beta = -1}), "whole numbers"));
}

TEST_P(Gemm, APlanNamesItsProblemAndRunsOnAnyOperands) {
  const Output a = matrix({8, 12, GD_F16, false, 1}), b = matrix({12, 16, GD_F16}),
               c = matrix({8, 16, GD_F16, true});
  // tf32 does not apply to these inputs.
  Options options{.beta = 1, .precision = GD_TF32};
  Plan plan = *context_.plan(a, b, c, options);
  context_ = Context();
  EXPECT_STREQ(plan.info().problem, "16,8,12,1,f16,TT,beta,align_b=2");

  options.workspace_bytes = plan.info().workspace_bytes;
  options.workspace = buffers_.emplace_back(engine_->allocate(options.workspace_bytes + 1).value()).get();
  for (const double factor : {2.0, 0.0}) {
    options.alpha = factor;
    options.beta = 2 - factor;
    const Output other = matrix({8, 16, GD_F16, true});
    const std::vector<double> want = expected(a, b, other, options);
    EXPECT_TRUE(holds(plan.run(a.data, b.data, const_cast<void*>(other.data), options), other, want));
  }
  options.activation = GD_RELU;
  EXPECT_TRUE(
      refused(plan.run(a.data, b.data, const_cast<void*>(c.data), options), "differ from the plan's"));
}

TEST_P(Gemm, PackedWeightsServeAnyMAndSurviveSaving) {
  const Output b = matrix({20, 33, GD_F32, true, 2});
  SKIP_IF_UNSUPPORTED(context_.pack(b, GD_F32));
  const Weights packed = *context_.pack(b, GD_F32);
  std::vector<char> storage(packed.saved_size() + 257);
  char* const aligned = storage.data() + (-reinterpret_cast<uintptr_t>(storage.data()) % 256);

  for (char* saved : {aligned + 1, aligned}) {
    ASSERT_TRUE(packed.save(saved, packed.saved_size()).ok());
    const Weights mapped = *context_.map(saved, packed.saved_size());
    EXPECT_EQ(mapped.matrix().data == saved + 256, saved == aligned && on_cpu());
    for (const int m : {1, 17}) {
      const Output a = matrix({m, 20, GD_F32, false, 0, 2}), c = matrix({m, 33, GD_F32, false, 0, 2});
      const std::vector<double> want = expected(a, b, c, {});
      EXPECT_TRUE(holds(context_.gemm(a, mapped.matrix(), c), c, want));
    }
  }
  EXPECT_TRUE(
      refused(context_.gemm(matrix({2, 20, GD_F16}), packed.matrix(), matrix({2, 33})), "pack it again"));
  EXPECT_TRUE(refused(context_.gemm(matrix({2, 20}), packed.matrix(), matrix({2, 33, GD_F32, true})),
                      "row-major C", GD_UNSUPPORTED));
  EXPECT_TRUE(refused(packed.save(aligned, 10), "saving takes"));
  EXPECT_TRUE(refused(context_.map(aligned, packed.saved_size() - 1), "cut short"));
  EXPECT_TRUE(refused(context_.map(aligned + 8, 300), "not saved weights"));
  ++aligned[9];
  EXPECT_TRUE(refused(context_.map(aligned, packed.saved_size()), "pack it again"));
}

// Batches of blocks of one small buffer, against a comparison of the sets of their elements.
TEST_P(Gemm, RefusesExactlyTheCThatSharesAnElement) {
  const auto* buffer = static_cast<const float*>(matrix({1, 400}, 0).data);
  const auto pick = [&](int low, int high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  };
  int accepted = 0;
  for (int round = 0; round < 3000; ++round) {
    const int64_t m = pick(1, 3), n = pick(1, 3), k = pick(1, 3), batch = pick(1, 3), usual_ld = pick(3, 12);
    const auto block = [&](int64_t rows, int64_t columns, std::multiset<int64_t>& elements) {
      const int64_t start = pick(0, 50), ld = pick(0, 2) == 0 ? pick(3, 12) : usual_ld;
      auto* data = const_cast<float*>(buffer + start);
      const Output view =
          (pick(0, 1) == 0 ? row_major(data, rows, columns, ld) : column_major(data, rows, columns, ld))
              .batched(batch, pick(0, 40));
      for (int64_t e = 0; e < batch * rows * columns; ++e) {
        elements.insert(start + index(view, e / columns / rows, e / columns % rows, e % columns));
      }
      return view;
    };
    std::multiset<int64_t> inputs, outputs;
    const Output a = block(m, k, inputs), b = block(k, n, inputs), c = block(m, n, outputs);
    bool shared = false;
    for (const int64_t element : outputs) shared |= outputs.count(element) + inputs.count(element) > 1;
    const Status status = context_.gemm(a, b, c);
    ASSERT_EQ(status.code(), shared ? GD_INVALID_ARGUMENT : GD_OK)
        << "round " << round << ": " << status.message();
    accepted += status.ok();
  }
  EXPECT_GT(accepted, 500);
}

TEST_P(Gemm, InvalidCallsNameTheirCauseAndLeaveCAlone) {
  const Output a = matrix({4, 5}), b = matrix({5, 6}), c = matrix({4, 6});
  ASSERT_TRUE(computes(a, b, c));  // so that each bad call meets a warm cache
  const std::vector<double> before = read(c);
  const auto with_a = [&](auto field, auto value) {
    gd_matrix changed = a;
    changed.*field = value;
    return context_.gemm(changed, b, c);
  };
  EXPECT_TRUE(refused(with_a(&gd_matrix::size, 0), "size field of the view of A is 0"));
  EXPECT_TRUE(refused(with_a(&gd_matrix::type, 99), "not a gd_dtype"));
  EXPECT_TRUE(refused(with_a(&gd_matrix::type, GD_I8), "both be integers"));
  EXPECT_TRUE(refused(with_a(&gd_matrix::rows, -4), "from 0 to 2^40"));
  EXPECT_TRUE(refused(with_a(&gd_matrix::columns, 4), "A is 4x4, B is 5x6 and C is 4x6"));
  EXPECT_TRUE(refused(with_a(&gd_matrix::row_stride, 4), "leading dimension"));
  EXPECT_TRUE(refused(with_a(&gd_matrix::row_stride, INT64_MAX), "would span"));
  EXPECT_TRUE(refused(with_a(&gd_matrix::column_stride, 2), "one must be 1"));
  EXPECT_TRUE(refused(with_a(&gd_matrix::batch, 2), "batches"));
  EXPECT_TRUE(refused(with_a(&gd_matrix::packing, 1), "only B"));
  EXPECT_TRUE(refused(with_a(&gd_matrix::data, nullptr), "A is null"));
  EXPECT_TRUE(refused(with_a(&gd_matrix::data, static_cast<const char*>(a.data) + 1), "A is not aligned"));
  EXPECT_TRUE(refused(with_a(&gd_matrix::data, c.data), "A shares memory with C"));
  EXPECT_TRUE(refused(context_.gemm(a, b, c.batched(2, -24)), "negative"));
  EXPECT_TRUE(
      refused(context_.gemm(a, b, c, {.activation = static_cast<gd_activation>(7)}), "not a gd_activation"));
  EXPECT_TRUE(refused(context_.gemm(a, b, c, {.row_scale = scales(4)}), "scales need 8-bit"));
  EXPECT_TRUE(refused(Status(gd_gemm(context_.get(), 1, &a, nullptr, 0, &c, nullptr)), "B is null"));
  EXPECT_TRUE(refused(Status(gd_plan_run(nullptr, 1, a.data, b.data, 0, nullptr, nullptr)), "plan is null"));
  EXPECT_EQ(read(c), before);
}

TEST(View, ABatchStepsOverThePaddingOfEachMatrix) {
  const float* const data = nullptr;
  EXPECT_EQ(row_major(data, 3, 4).batched(2).batch_stride, 12);
  EXPECT_EQ(row_major(data, 3, 4, 10).batched(2).batch_stride, 30);
  EXPECT_EQ(column_major(data, 3, 4, 10).batched(2).batch_stride, 40);
}

}  // namespace
}  // namespace gemmdispatch
