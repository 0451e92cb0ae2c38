// The result files of the Arm Compute Library's GEMM tuner: one run each, as JSON.

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "formats/arm_config.h"
#include "formats/format.h"

namespace gd {
namespace {

using simdjson::dom::element;
using simdjson::dom::object;

constexpr char kVersionKey[] = "arm_compute_version=";

struct Binary {
  std::string_view name;
  const char* strategy;
  bool quantized;  // these have no image flag
};

constexpr Binary kBinaries[] = {
    {"benchmark_cl_gemm_native", "Native", false},
    {"benchmark_cl_gemm_reshaped_rhs_only", "ReshapedOnlyRHS", false},
    {"benchmark_cl_gemm_reshaped", "Reshaped", false},
    {"benchmark_cl_gemmlowp_reshaped_rhs_only_fused_output_stage_fixedpoint", "ReshapedOnlyRHS", true},
    {"benchmark_cl_gemmlowp_reshaped", "Reshaped", true},
};

template <class... Args>
absl::Status refuse(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

// Empty if there is no such string.
absl::string_view text_of(simdjson::simdjson_result<element> value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? absl::string_view(text.data(), text.size()) : "";
}

// The word that follows `key`. Empty if there is none.
absl::string_view word_after(absl::string_view text, absl::string_view key) {
  const size_t start = text.find(key);
  if (start == text.npos) return "";
  text.remove_prefix(start + key.size());
  return text.substr(0, text.find(' '));
}

// From v23.05 it means one group across all of N. Before, the kernel computes nothing, very quickly.
bool allows_h0_zero(absl::string_view version) {
  const std::vector<absl::string_view> parts =
      absl::StrSplit(absl::StripPrefix(version, "v"), absl::ByAnyChar(".-"));
  std::pair<int, int> release;
  return parts.size() >= 2 && absl::SimpleAtoi(parts[0], &release.first) &&
         absl::SimpleAtoi(parts[1], &release.second) && release >= std::pair(23, 5);
}

absl::StatusOr<const Binary*> find_binary(std::string_view test_name) {
  const std::string_view name = test_name.substr(test_name.rfind('/') + 1);
  const Binary* found = std::ranges::find(kBinaries, name, &Binary::name);
  if (found == std::end(kBinaries)) return refuse("'%s' is not one of ARM's GEMM benchmarks", name);
  return found;
}

absl::Status check_no_errors(element test) {
  for (const char* list : {"errors", "expected_errors"}) {
    if (const auto first = test[list].at(0); first.error() == simdjson::SUCCESS) {
      return refuse("the run failed: %s", absl::StripAsciiWhitespace(text_of(first)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<double> to_milliseconds(double value, absl::string_view unit) {
  if (unit == "ms") return value;
  if (unit == "us") return value / 1e3;
  if (unit == "ns") return value / 1e6;
  if (unit == "s") return value * 1e3;
  return refuse("unknown unit of time '%s'", unit);
}

struct Timings {
  std::vector<Phase> phases;  // one for each kernel
  bool used_image = false;
};

absl::StatusOr<Timings> read_timings(element test) {
  object timers;
  if (test["measurements"].get(timers) != simdjson::SUCCESS) return refuse("it has no measurements");
  Timings timings;
  for (const auto [key, timer] : timers) {
    const absl::string_view kernel = word_after({key.data(), key.size()}, "OpenCLTimer/");
    if (kernel.empty()) continue;  // another instrument's
    timings.used_image |= absl::EndsWith(kernel, "_texture");
    Phase& phase =
        timings.phases.emplace_back(Phase{absl::StrContains(kernel, "_reshape_") ? "reshape" : "kernel"});

    simdjson::dom::array raw;
    if (timer["raw"].get(raw) != simdjson::SUCCESS || raw.size() == 0)
      return refuse("%s has no samples", kernel);
    for (const element sample : raw) {
      double value = 0;
      if (sample.get(value) != simdjson::SUCCESS || value < 0 || (value == 0 && phase.name == "kernel")) {
        return refuse("%s has a sample that is not a positive number", kernel);
      }
      GD_ASSIGN_OR_RETURN(phase.samples_ms.emplace_back(), to_milliseconds(value, text_of(timer["unit"])));
    }
  }
  if (std::ranges::count(timings.phases, "kernel", &Phase::name) == 0) {
    return refuse("no multiply kernel was timed: the device may have refused the config or the type");
  }
  return timings;
}

// `M,N,K,B,config...,--type=F32,--tuner-mode=rapid`
struct Arguments {
  Problem problem;
  std::vector<int64_t> config;
};

absl::StatusOr<Arguments> read_arguments(absl::string_view list, const Binary& binary) {
  std::vector<int64_t> numbers;
  DType type = binary.quantized ? DType::kU8 : DType::kF32;
  for (absl::string_view word : absl::StrSplit(list, ',', absl::SkipEmpty())) {
    if (absl::ConsumePrefix(&word, "--type=")) {
      GD_ASSIGN_OR_RETURN(type, parse_dtype({word.data(), word.size()}));
    } else if (!absl::StartsWith(word, "--") && !absl::SimpleAtoi(word, &numbers.emplace_back())) {
      return refuse("'%s' in --example_args is not an integer", word);
    }
  }
  if (numbers.size() < 4) return refuse("its CommandLine has no --example_args=M,N,K,B");
  if (numbers[2] == 0) return refuse("K is 0");
  return Arguments{make_problem(numbers[0], numbers[1], numbers[2], numbers[3], type),
                   {numbers.begin() + 4, numbers.end()}};
}

// As the binaries read it: surplus values are ignored, and missing ones have defaults.
Config make_config(const Binary& binary, std::span<const int64_t> values, bool used_image) {
  Config config{binary.strategy};
  const std::span<const ArmField> fields = arm_fields(binary.strategy);
  for (size_t i = 0; i < fields.size(); ++i) {
    const auto [name, kind] = fields[i];
    if (name == kArmImageFlag && binary.quantized) continue;
    // Releases before v20.08 have no image flag, and later ones default to 1. The kernel's name tells which.
    const int64_t absent = name == kArmImageFlag ? used_image : kind == ArmField::Kind::kBlock ? 4 : 1;
    const int64_t value = i < values.size() ? values[i] : absent;
    config.params.emplace(name, kind == ArmField::Kind::kFlag ? value != 0 : value);
  }
  return config;
}

class ArmFormat : public Format {
 public:
  bool claims_name(std::string_view path) const override {
    return std::ranges::any_of(std::array{".gemmtuner_benchmark", ".gemm_benchmark", ".mlgo_benchmark"},
                               [&](const char* extension) {
                                 return absl::EndsWithIgnoreCase({path.data(), path.size()}, extension);
                               });
  }

  bool recognises(std::string_view content) const override {
    return content.starts_with('{') && content.find(kVersionKey) != content.npos;
  }

  absl::Status read(const ResultFile& file) override {
    element root;
    if (const simdjson::error_code error =
            parser_.parse(file.content.data(), file.content.size()).get(root)) {
      return refuse("not valid JSON (%s)", simdjson::error_message(error));
    }
    object tests;
    if (root["tests"].get(tests) != simdjson::SUCCESS || tests.size() != 1)
      return refuse("it does not hold exactly one test");
    const auto [test_name, test] = *tests.begin();
    const absl::string_view command_line = text_of(root["CommandLine"]);
    const absl::string_view version = word_after(text_of(root["Version"]), kVersionKey);

    GD_ASSIGN_OR_RETURN(const Binary* binary, find_binary(test_name));
    GD_RETURN_IF_ERROR(check_no_errors(test));
    GD_ASSIGN_OR_RETURN(const Arguments arguments,
                        read_arguments(word_after(command_line, "--example_args="), *binary));
    GD_ASSIGN_OR_RETURN(Timings timings, read_timings(test));
    Config config = make_config(*binary, arguments.config, timings.used_image);
    GD_RETURN_IF_ERROR(check_arm_config(config, allows_h0_zero(version)));

    file.add({
        .device = {"opencl", std::string(absl::StripAsciiWhitespace(text_of(root["CL_DEVICE_VERSION"])))},
        .problem = arguments.problem,
        .config = std::move(config),
        .phases = std::move(timings.phases),
        .source = kArmSource,
        .version = std::string(version),
        .origin = std::string(word_after(command_line, "--json-file=")),
    });
    return absl::OkStatus();
  }

 private:
  simdjson::dom::parser parser_;  // keeps its buffers from file to file
};

}  // namespace

std::unique_ptr<Format> make_arm_format() { return std::make_unique<ArmFormat>(); }

}  // namespace gd
