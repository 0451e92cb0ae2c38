// Kernel Tuner's cache files, and the T4 results that it and other tuners write.
#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "formats/json_value.h"

namespace gd {
namespace {

struct Entry {
  Config config;
  std::vector<double> samples_ms;  // none if the config failed
  std::string timestamp;
};

// Each run's time where the file has them, and else their mean.
std::vector<double> samples_of(const JsonValue& mean, const JsonValue& runs, double ms_per_unit) {
  if (!mean.IsNumber() || !(mean.GetDouble() > 0)) return {};
  std::vector<double> samples;
  for (const JsonValue& run : elements(runs)) {
    if (run.IsNumber()) samples.push_back(run.GetDouble() * ms_per_unit);
  }
  if (samples.empty()) samples.push_back(mean.GetDouble() * ms_per_unit);
  return samples;
}

// The runs that have a time, and a count of the others.
struct Entries {
  std::vector<Entry> timed;
  int64_t failed = 0;

  void add(Entry entry) {
    if (entry.samples_ms.empty()) {
      ++failed;
    } else {
      timed.push_back(std::move(entry));
    }
  }
};

absl::StatusOr<Entries> cache_entries(const JsonValue& root) {
  const std::string kernel = as_name(text_of(member(root, "kernel_name")));
  GD_RETURN_IF_ERROR(check_name("the kernel's name", kernel));
  std::set<std::string> parameters;
  for (const JsonValue& name : elements(member(root, "tune_params_keys"))) parameters.insert(text_of(name));

  Entries entries;
  for (const auto& [key, result] : members(member(root, "cache"))) {
    Entry entry{{kernel},
                samples_of(member(result, "time"), member(result, "times"), 1),
                text_of(member(result, "timestamp"))};
    for (const auto& [name, value] : members(result)) {
      if (parameters.contains(text_of(name))) set_parameter(entry.config, text_of(name), text_of(value));
    }
    entries.add(std::move(entry));
  }
  return entries;
}

Entries t4_entries(const JsonValue& root) {
  const std::string unit = text_of(member(member(root, "metadata"), "timeunit"));
  const double ms_per_unit = unit == "seconds"        ? 1e3
                             : unit == "microseconds" ? 1e-3
                             : unit == "nanoseconds"  ? 1e-6
                                                      : 1;
  Entries entries;
  for (const JsonValue& result : elements(member(root, "results"))) {
    Entry entry{
        config_of("Kernel", member(result, "configuration")), {}, text_of(member(result, "timestamp"))};
    const auto figures = elements(member(result, "measurements"));
    const auto time = std::ranges::find(
        figures, "time", [](const JsonValue& figure) { return text_of(member(figure, "name")); });
    if (time != figures.end() && text_of(member(result, "invalidity")) == "correct") {
      entry.samples_ms =
          samples_of(member(*time, "value"), member(member(result, "times"), "runtimes"), ms_per_unit);
    }
    entries.add(std::move(entry));
  }
  return entries;
}

class KernelTunerFormat : public Format {
 public:
  bool recognises(std::string_view content) const override {
    return content.starts_with('{') && (content.find("\"tune_params_keys\"") != content.npos ||
                                        content.find("\"invalidity\"") != content.npos);
  }
  bool has_large_files() const override { return true; }

  absl::Status read(const ResultFile& file) override {
    rapidjson::Document root;
    // The tuner closes its cache's two braces only when it ends.
    if (absl::Status status = parse_json(file.content, root); !status.ok()) {
      if (absl::IsOutOfRange(status)) return status;
      const std::string_view entries = file.content.substr(0, file.content.rfind('}') + 1);
      if (!parse_json(std::string(entries) + "}}", root).ok()) return status;
    }
    GD_ASSIGN_OR_RETURN(Entries entries,
                        member(root, "cache").IsObject() ? cache_entries(root) : t4_entries(root));
    const std::string device_name = text_of(member(root, "device_name"));
    GD_RETURN_IF_ERROR(check_name("the device's name", device_name));
    if (entries.timed.empty()) return absl::InvalidArgumentError("no config in it has a time");
    if (!file.problem)
      return absl::InvalidArgumentError(
          "it does not name the GEMM's shape: give --problem, such as 4096,4096,4096,1,f32");
    if (entries.failed > 0) file.skip(absl::StrCat(entries.failed, " of its configs, which failed"));

    for (Entry& entry : entries.timed) {
      // The file does not name its back end, but MWG is a parameter of CLBlast's OpenCL kernel.
      const Device device{entry.config.params.contains("MWG") ? "opencl" : "cuda", device_name};
      file.add({.device = device,
                .problem = *file.problem,
                .config = std::move(entry.config),
                .phases = {{"kernel", std::move(entry.samples_ms)}},
                .source = "kernel_tuner",
                .origin = entry.timestamp});
    }
    return absl::OkStatus();
  }
};

}  // namespace

std::unique_ptr<Format> make_kernel_tuner_format() { return std::make_unique<KernelTunerFormat>(); }

}  // namespace gd
