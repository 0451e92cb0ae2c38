// The text form of a Problem: `M,N,K,B,dtype[,word...]`.
#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/problem.h"
#include "core/status.h"

namespace gd {
namespace {

// A word that stands for one value of one field.
struct Word {
  const char* text;
  const char* field;  // two words of one field exclude each other
  void (*apply)(Problem&);
  bool (*holds)(const Problem&);
};

#define GD_WORD(text, field, value)                                                                          \
  Word {                                                                                                     \
    text, #field, [](Problem& p) { p.field = (value); }, [](const Problem& p) { return p.field == (value); } \
  }

// In the order of the canonical text, which stored keys depend on: add words, but never move one.
constexpr Word kWords[] = {
    GD_WORD("beta", reads_c, true),
    GD_WORD("packed", packed, true),
    GD_WORD("broadcast_a", broadcast_a, true),
    GD_WORD("broadcast_b", broadcast_b, true),
    GD_WORD("row_scale", row_scale, true),
    GD_WORD("col_scale", column_scale, true),
    GD_WORD("bias", bias, Bias::kColumn),
    GD_WORD("bias=row", bias, Bias::kRow),
    GD_WORD("relu", activation, Activation::kRelu),
    GD_WORD("silu", activation, Activation::kSilu),
    GD_WORD("gelu", activation, Activation::kGelu),
    GD_WORD("gelu_tanh", activation, Activation::kGeluTanh),
    GD_WORD("acc=f16", precision, Precision::kAccumulateF16),
    GD_WORD("tf32", precision, Precision::kTf32),
};
#undef GD_WORD

constexpr std::pair<const char*, DType Problem::*> kTypeWords[] = {{"b=", &Problem::b_type},
                                                                   {"out=", &Problem::out_type}};
constexpr std::pair<const char*, uint8_t Problem::*> kAlignWords[] = {
    {"align_a=", &Problem::align_a}, {"align_b=", &Problem::align_b}, {"align_c=", &Problem::align_c}};

// Applies a word in lower case, and names the field that it set.
absl::StatusOr<std::string_view> apply_word(const std::string& word, Problem& problem) {
  if (word == "nn" || word == "nt" || word == "tn" || word == "tt") {
    problem.trans_a = word[0] == 't';
    problem.trans_b = word[1] == 't';
    return "layout";
  }
  for (const Word& known : kWords) {
    if (word != known.text) continue;
    known.apply(problem);
    return known.field;
  }
  const std::string value = word.substr(word.find('=') + 1);
  for (const auto& [prefix, field] : kTypeWords) {
    if (!word.starts_with(prefix)) continue;
    GD_ASSIGN_OR_RETURN(problem.*field, parse_dtype(value));
    return prefix;
  }
  for (const auto& [prefix, field] : kAlignWords) {
    if (!word.starts_with(prefix)) continue;
    int bytes = 0;
    if (!absl::SimpleAtoi(value, &bytes) || bytes < 1 || bytes > 16) {
      return absl::InvalidArgumentError("'" + word + "' must give 1, 2, 4, 8 or 16 bytes");
    }
    problem.*field = bytes;
    return prefix;
  }
  std::string known = "NN, NT, TN, TT, b=TYPE, out=TYPE";
  for (const Word& other : kWords) absl::StrAppend(&known, ", ", other.text);
  return absl::InvalidArgumentError(
      absl::StrCat("unknown word '", word, "' (known: ", known, ", align_a=N, align_b=N, align_c=N)"));
}

absl::StatusOr<Problem> parse_fields(const std::vector<std::string>& fields) {
  if (fields.size() < 5) return absl::InvalidArgumentError("expected M,N,K,B,dtype, as in 512,512,512,1,f32");
  int64_t sizes[4];
  for (int i = 0; i < 4; ++i) {
    if (!absl::SimpleAtoi(fields[i], &sizes[i])) {
      return absl::InvalidArgumentError(std::string(1, "MNKB"[i]) + " is '" + fields[i] +
                                        "', not a 64-bit integer");
    }
  }
  GD_ASSIGN_OR_RETURN(const DType type, parse_dtype(fields[4]));
  Problem problem = make_problem(sizes[0], sizes[1], sizes[2], sizes[3], type);

  std::vector<std::string_view> set;
  for (size_t i = 5; i < fields.size(); ++i) {
    if (fields[i].empty()) continue;
    const Problem before = problem;
    GD_ASSIGN_OR_RETURN(const std::string_view field, apply_word(fields[i], problem));
    if (std::find(set.begin(), set.end(), field) == set.end()) {
      set.push_back(field);
    } else if (problem != before) {
      return absl::InvalidArgumentError("'" + fields[i] + "' contradicts an earlier word");
    }
  }
  GD_RETURN_IF_ERROR(validate(problem));
  // Drops what makes no difference, so that one problem has one key: the layout of a B that has
  // been packed, an alignment that dense storage has anyway, and broadcasting in a batch of one.
  if (problem.packed) problem.trans_b = false;
  return with_strides(problem, dense_strides(problem));
}

}  // namespace

absl::StatusOr<Problem> parse_problem(std::string_view text) {
  const absl::string_view whole(text.data(), text.size());
  std::vector<std::string> fields = absl::StrSplit(whole, ',');
  for (std::string& field : fields) {
    absl::StripAsciiWhitespace(&field);
    absl::AsciiStrToLower(&field);
  }
  absl::StatusOr<Problem> problem = parse_fields(fields);
  if (problem.ok()) return problem;
  return absl::InvalidArgumentError(absl::StrCat("problem '", whole, "': ", problem.status().message()));
}

std::string to_string(const Problem& p) {
  std::string text = absl::StrCat(p.m, ",", p.n, ",", p.k, ",", p.batch, ",");
  text += to_string(p.a_type);
  if (p.trans_a || p.trans_b) absl::StrAppend(&text, p.trans_a ? ",T" : ",N", p.trans_b ? "T" : "N");
  const Problem plain = make_problem(p.m, p.n, p.k, p.batch, p.a_type);
  for (const auto& [prefix, field] : kTypeWords) {
    if (p.*field != plain.*field) text.append(",").append(prefix).append(to_string(p.*field));
  }
  for (const Word& word : kWords) {
    if (word.holds(p)) absl::StrAppend(&text, ",", word.text);
  }
  for (const auto& [prefix, field] : kAlignWords) {
    if (p.*field != 0) absl::StrAppend(&text, ",", prefix, int{p.*field});
  }
  return text;
}

}  // namespace gd
