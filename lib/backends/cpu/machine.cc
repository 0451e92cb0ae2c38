#include "backends/cpu/machine.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "backends/cpu/backend.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace gd::cpu {
namespace {

struct InstructionSet {
  std::string_view name;
  bool supported;  // by the processor and the operating system
  const KernelTable* kernels;
  std::vector<std::span<const KernelSet>> extensions;
};

// Those that were built, the widest first.
std::vector<InstructionSet> known_sets() {
  std::vector<InstructionSet> sets;
#if defined(__x86_64__)
  __builtin_cpu_init();
  // Every processor with AVX2 and FMA has F16C, which older compilers cannot ask about.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("bmi2");
  const bool vnni = avx512 && __builtin_cpu_supports("avx512vnni");
  const bool bf16 = vnni && __builtin_cpu_supports("avx512bf16");
  sets.push_back({"avx512", bf16, &kAvx512Kernels, {kAvx512Bf16Sets, kAvx512VnniSets}});
  sets.push_back({"avx512vnni", vnni, &kAvx512Kernels, {kAvx512VnniSets}});
  sets.push_back({"avx512bw", avx512, &kAvx512Kernels});
  sets.push_back({"avx2", avx2, &kAvx2Kernels});
#elif defined(__aarch64__)
  sets.push_back({"neon", true, &kNeonKernels});
#endif
  sets.push_back({"portable", true, &kPortableKernels});
  return sets;
}

std::string processor_name() {
#ifdef __x86_64__
  std::array<unsigned, 13> brand{};
  for (unsigned i = 0; i < 3; ++i) {
    __cpuid(0x80000002 + i, brand[4 * i], brand[4 * i + 1], brand[4 * i + 2], brand[4 * i + 3]);
  }
  std::string name = reinterpret_cast<const char*>(brand.data());
  absl::RemoveExtraAsciiWhitespace(&name);
  return name;
#elif defined(__aarch64__)
  return "AArch64";
#else
  return "CPU";
#endif
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const InstructionSet& set : known_sets()) {
    if (set.supported) names.emplace_back(set.name);
  }
  return names;
}

absl::StatusOr<Machine> detect_machine(std::string_view cap) {
  const std::vector<InstructionSet> sets = known_sets();
  const std::string wanted = absl::AsciiStrToLower(std::string(cap));
  auto set = cap.empty() ? sets.begin() : std::ranges::find(sets, wanted, &InstructionSet::name);
  if (set == sets.end()) {
    std::string message = absl::StrCat("unknown instruction set '", std::string(cap), "'; this build has:");
    for (const InstructionSet& known : sets) message.append(" ").append(known.name);
    return absl::InvalidArgumentError(message);
  }
  while (!set->supported) ++set;

  Machine machine{detect_caches(), set->name, set->kernels};
  for (const auto extension : set->extensions) {
    for (const KernelSet& kernels : extension) machine.sets.push_back(&kernels);
  }
  for (const KernelSet& kernels : set->kernels->sets) machine.sets.push_back(&kernels);
  return machine;
}

Device describe(const Machine& machine) {
  return {.backend = "cpu",
          .name = processor_name(),
          .family = std::string(machine.isa),
          .features = absl::StrCat("l1=", machine.l1 >> 10, "K l2=", machine.l2 >> 10, "K")};
}

}  // namespace gd::cpu
