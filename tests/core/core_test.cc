#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <string>

#include "core/config.h"
#include "core/dtype.h"
#include "core/problem.h"

namespace gd {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double decode(DType type, uint16_t bits) { return load_element(type, &bits, 0); }

double rounded(DType type, double value) {
  uint64_t element = 0;
  store_element(type, &element, 0, value);
  return load_element(type, &element, 0);
}

TEST(DType, SmallFloatsHaveTheValuesOfTheirStandards) {
  EXPECT_EQ(decode(DType::kF16, 0x3c00), 1);
  EXPECT_EQ(decode(DType::kF16, 0xfbff), -65504);
  EXPECT_EQ(decode(DType::kF16, 0x0001), 0x1p-24);
  EXPECT_EQ(decode(DType::kF16, 0x7c00), kInfinity);
  EXPECT_EQ(decode(DType::kE4M3, 0x7e), 448);
  EXPECT_EQ(decode(DType::kE4M3, 0x01), 0x1p-9);
  EXPECT_TRUE(std::isnan(decode(DType::kE4M3, 0x7f)));
  EXPECT_EQ(decode(DType::kE5M2, 0x7b), 57344);
  for (uint32_t bits = 0; bits <= 0x7f80; ++bits) {
    ASSERT_EQ(decode(DType::kBF16, bits), std::bit_cast<float>(bits << 16));
  }
}

TEST(DType, EverySmallFloatRoundsToNearestEven) {
  for (const DType type : {DType::kF16, DType::kBF16, DType::kE4M3, DType::kE5M2}) {
    for (uint16_t bits = 0; std::isfinite(decode(type, bits + 1)); ++bits) {
      const double low = decode(type, bits), high = decode(type, bits + 1), middle = (low + high) / 2;
      ASSERT_EQ(rounded(type, -low), -low) << to_string(type);
      ASSERT_EQ(rounded(type, std::nextafter(middle, 0)), low) << to_string(type);
      ASSERT_EQ(rounded(type, middle), bits % 2 == 0 ? low : high) << to_string(type);
      ASSERT_EQ(rounded(type, std::nextafter(middle, kInfinity)), high) << to_string(type);
    }
  }
}

TEST(DType, FloatsOverflowAndIntegersSaturate) {
  EXPECT_EQ(rounded(DType::kF16, 65519), 65504);
  EXPECT_EQ(rounded(DType::kF16, 65520), kInfinity);
  EXPECT_EQ(rounded(DType::kBF16, -1e300), -kInfinity);
  EXPECT_TRUE(std::isnan(rounded(DType::kF16, NAN)));
  EXPECT_TRUE(std::isnan(rounded(DType::kE4M3, 500)));
  EXPECT_EQ(rounded(DType::kI8, -300), -128);
  EXPECT_EQ(rounded(DType::kU8, 2.5), 2);
  EXPECT_EQ(rounded(DType::kI32, 1e20), 2147483647);
}

std::string canonical(std::string_view text) {
  const absl::StatusOr<Problem> problem = parse_problem(text);
  return problem.ok() ? to_string(*problem) : std::string(problem.status().message());
}

// Stored databases have these as keys, so none may ever change.
TEST(Problem, CanonicalTextIsStable) {
  for (const char* text :
       {"1,2,3,4,f32", "8,8,0,1,f64,TT,beta", "8,8,8,1,f32,TN,b=f16,packed,bias,gelu_tanh", "8,8,8,1,u8,NT",
        "8,8,8,2,e4m3,b=e5m2,out=f32,beta,broadcast_a,broadcast_b,row_scale,col_scale,bias=row,silu",
        "8,8,8,1,f16,relu,acc=f16,align_a=2,align_b=4,align_c=8", "3,3,3,1,f32,gelu,tf32,align_c=16"}) {
    EXPECT_EQ(canonical(text), text);
  }
}

TEST(Problem, SpellingsOfOneProblemHaveOneKey) {
  EXPECT_EQ(canonical(" 8, 8 ,8,1, Half ,ReLU,nt,,\r\n"), "8,8,8,1,f16,NT,relu");
  EXPECT_EQ(canonical("8,8,8,1,INT8,NN,b=s8,out=int32,beta,beta"), "8,8,8,1,i8,beta");
  EXPECT_EQ(canonical("8,8,8,1,f32,align_a=16,broadcast_b"), "8,8,8,1,f32");
  EXPECT_EQ(canonical("8,8,8,1,f32,NT,packed,align_b=4"), "8,8,8,1,f32,packed");
}

TEST(Problem, ErrorsNameTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"8,8,8,1", "expected M,N,K,B,dtype"},
      {"8,8.5,8,1,f32", "N is '8.5'"},
      {"0,8,8,1,f32", "M is 0"},
      {"8,8,-1,1,f32", "K is -1"},
      {"8,8,8,1099511627777,f32", "the batch is"},
      {"1099511627776,1099511627776,1,1,f32", "C would hold more"},
      {"8,8,8,1,f24", "unknown type 'f24'"},
      {"8,8,8,1,f32,fast", "unknown word 'fast'"},
      {"8,8,8,1,f32,relu,gelu", "'gelu' contradicts"},
      {"8,8,8,1,f32,NN,NT", "'nt' contradicts"},
      {"8,8,8,1,f32,align_a=2", "alignment of A"},
      {"8,8,8,1,i8,relu", "i32 output takes no"},
      {"8,8,8,1,f32,b=i8", "both be integers"},
      {"8,8,8,1,f32,row_scale", "scales need 8-bit"},
      {"8,8,8,1,f16,tf32", "tf32 needs f32"},
  };
  for (const auto& [text, cause] : cases) {
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, cause, canonical(text));
  }
}

TEST(Problem, StridesGiveAlignmentAndBroadcasting) {
  const Problem plain = make_problem(2, 8, 4, 3, DType::kF32);
  EXPECT_EQ(dense_strides(plain), (Strides{4, 8, 8, 8, 32, 16}));
  const Problem padded = with_strides(plain, {5, 12, 8, 10, 0, 18});
  EXPECT_EQ(to_string(padded), "2,8,4,3,f32,broadcast_b,align_a=4,align_c=8");
  EXPECT_EQ(dense_strides(padded), (Strides{5, 8, 10, 10, 0, 20}));
  EXPECT_EQ(padded.bytes(), 4 * (3 * 8 + 32 + 3 * 16));
}

TEST(Config, TextIsSortedAndReadsBack) {
  const absl::StatusOr<Config> config = parse_config(" Reshaped  mr=6 kc=-256\n");
  ASSERT_TRUE(config.ok());
  EXPECT_EQ(config->get("mr"), 6);
  EXPECT_EQ(to_string(*config), "Reshaped kc=-256 mr=6");
  for (const char* text : {"", "mr=6", "Native mr", "Native =6", "Native mr=six", "Native mr=6 mr=6"}) {
    EXPECT_FALSE(parse_config(text).ok()) << text;
  }
}

}  // namespace
}  // namespace gd
