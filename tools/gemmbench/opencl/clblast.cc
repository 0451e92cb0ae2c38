// CLBlast at its best: with its own tuners' results, and on the faster of its two paths for each problem.
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "backends/opencl/engine.h"
#include "core/status.h"
#include "gemmbench/function_plan.h"
#include "gemmbench/opencl_peers.h"
#include "tune/trial.h"

// After our header, which names the version of OpenCL.
#include <clblast.h>

namespace gd {
namespace {

using clblast::Precision;
using opencl::OpenClEngine;
using Parameters = std::unordered_map<std::string, size_t>;

absl::Status checked(clblast::StatusCode code) {
  if (code == clblast::StatusCode::kSuccess) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("CLBlast returned ", static_cast<int>(code)));
}

// A tuner may leave several files for one kernel, each named by the family in clblast_FAMILY_PRECISION.json.
std::string kernel_of(const std::string& family) {
  if (family.starts_with("xgemm")) return family.starts_with("xgemm_direct") ? "XgemmDirect" : "Xgemm";
  const std::map<std::string, std::string> others = {
      {"copy", "Copy"}, {"pad", "Pad"}, {"transpose", "Transpose"}, {"padtranspose", "Padtranspose"}};
  return others.contains(family) ? others.at(family) : "";
}

// The fastest parameters of each kernel.
absl::StatusOr<std::map<std::string, Parameters>> read_tunings(const std::string& folder,
                                                               const std::string& device,
                                                               Precision precision) {
  std::map<std::string, Parameters> best;
  std::map<std::string, double> best_ms;
  std::error_code absent;
  for (const auto& file : std::filesystem::directory_iterator(folder, absent)) {
    if (file.path().extension() != ".json") continue;
    try {
      const nlohmann::json result = nlohmann::json::parse(std::ifstream(file.path()));
      const std::string kernel = kernel_of(result.at("kernel_family"));
      const double ms = std::stod(result.at("best_time").get<std::string>());
      if (kernel.empty() || result.at("device") != device ||
          result.at("precision") != std::to_string(static_cast<int>(precision)) ||
          (best_ms.contains(kernel) && best_ms[kernel] <= ms)) {
        continue;
      }
      best_ms[kernel] = ms;
      for (const auto word :
           absl::StrSplit(result.at("best_parameters").get<std::string>(), ' ', absl::SkipEmpty())) {
        const std::pair<std::string, std::string> pair = absl::StrSplit(word, '=');
        best[kernel][pair.first] = std::stoul(pair.second);
      }
    } catch (const std::exception& error) {
      return absl::InvalidArgumentError(absl::StrCat(file.path().string(), ": ", error.what()));
    }
  }
  return best;
}

template <typename T>
class Clblast {
 public:
  Clblast(const OpenClEngine& engine, const Problem& problem)
      : engine_(engine), problem_(problem), strides_(dense_strides(problem)), queue_(engine.queue()) {}

  // The parameters are the process's, so only the last plan made may be run.
  absl::StatusOr<std::unique_ptr<Plan>> fastest_plan(const std::string& folder, std::string& method) {
    GD_ASSIGN_OR_RETURN(const auto tunings, read_tunings(folder, engine_.device().name, kPrecision));
    for (const auto& [kernel, parameters] : tunings) GD_RETURN_IF_ERROR(set(kernel, parameters));

    GD_ASSIGN_OR_RETURN(const std::unique_ptr<Trial> trial, Trial::create(engine_, problem_, strides_));
    // The indirect path pads each matrix of a batch to whole tiles, which for tiny ones takes gigabytes.
    const bool direct = problem_.batch > 1000 || time_ms(*trial, true) < time_ms(*trial, false);
    method = absl::StrCat(direct ? "direct, " : "indirect, ", tunings.size(), " of 6 kernels tuned");
    return plan(direct);
  }

 private:
  static constexpr Precision kPrecision = sizeof(T) == 8 ? Precision::kDouble : Precision::kSingle;

  static clblast::Transpose flag(bool transposed) {
    return transposed ? clblast::Transpose::kYes : clblast::Transpose::kNo;
  }

  absl::Status set(const std::string& kernel, const Parameters& parameters) const {
    const cl::Device device = cl::CommandQueue(queue_, /*retainObject=*/true).getInfo<CL_QUEUE_DEVICE>();
    return checked(clblast::OverrideParameters(device(), kernel, kPrecision, parameters));
  }

  double time_ms(Trial& trial, bool direct) {
    const absl::StatusOr<std::unique_ptr<Plan>> made = plan(direct);
    if (!made.ok() || !trial.check(**made, Coverage::kQuick, Strictness::kPeer).ok()) return INFINITY;
    const absl::StatusOr<Timer> timer = trial.timer(**made, {.sample_ms = 5}, "");
    return timer.ok() ? timer->first_ms : INFINITY;
  }

  absl::StatusOr<std::unique_ptr<Plan>> plan(bool direct) {
    GD_RETURN_IF_ERROR(set("GemmRoutine", {{"XGEMM_MIN_INDIRECT_SIZE", direct ? 1 << 20 : 0}}));
    const Problem& p = problem_;
    size_t bytes = 0;
    if (p.batch == 1) {
      GD_RETURN_IF_ERROR(checked(clblast::GemmTempBufferSize<T>(
          clblast::Layout::kRowMajor, flag(p.trans_a), flag(p.trans_b), p.m, p.n, p.k, 0, strides_.lda, 0,
          strides_.ldb, 0, strides_.ldc, &queue_, bytes)));
    }
    return function_plan([self = *this](const Operands& operands) mutable { return self.run(operands); },
                         bytes);
  }

  absl::Status run(const Operands& operands) {
    const auto place = [this](const void* address) {
      const opencl::Location found = engine_.location_of(address).value_or(opencl::Location());
      return std::pair(found.buffer, found.offset / sizeof(T));
    };
    const auto [a, a_offset] = place(operands.a);
    const auto [b, b_offset] = place(operands.b);
    const auto [c, c_offset] = place(operands.c);
    const Problem& p = problem_;
    const Strides& s = strides_;
    if (p.batch > 1) {
      return checked(clblast::GemmStridedBatched<T>(
          clblast::Layout::kRowMajor, flag(p.trans_a), flag(p.trans_b), p.m, p.n, p.k, operands.alpha, a,
          a_offset, s.lda, s.batch_a, b, b_offset, s.ldb, s.batch_b, operands.beta, c, c_offset, s.ldc,
          s.batch_c, p.batch, &queue_));
    }
    return checked(clblast::Gemm<T>(clblast::Layout::kRowMajor, flag(p.trans_a), flag(p.trans_b), p.m, p.n,
                                    p.k, operands.alpha, a, a_offset, s.lda, b, b_offset, s.ldb,
                                    operands.beta, c, c_offset, s.ldc, &queue_, nullptr,
                                    place(operands.workspace).first));
  }

  const OpenClEngine& engine_;
  Problem problem_;
  Strides strides_;
  cl_command_queue queue_;
};

}  // namespace
}  // namespace gd

extern "C" __attribute__((visibility("default"))) void gemmbench_opencl_peers(
    const gd::Engine& engine, const std::string& tunings, const gd::Problem& problem,
    std::vector<gd::PeerPlan>& peers) {
  using namespace gd;
  // Its f16 routine accumulates in f16, which is another problem.
  PeerPlan& peer =
      peers.emplace_back(PeerPlan{"CLBlast", absl::UnimplementedError("it has no such routine")});
  if (problem.has_epilogue() || problem.a_type != problem.b_type || problem.a_type != problem.out_type)
    return;
  const auto& ours = static_cast<const OpenClEngine&>(engine);
  if (problem.a_type == DType::kF32)
    peer.plan = Clblast<float>(ours, problem).fastest_plan(tunings, peer.method);
  if (problem.a_type == DType::kF64)
    peer.plan = Clblast<double>(ours, problem).fastest_plan(tunings, peer.method);
}
