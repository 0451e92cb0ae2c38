// Kernel Tuner's cache files, and the T4 results that it and other tuners write.
#include <algorithm>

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

std::vector<Entry> cache_entries(const JsonValue& root) {
  std::vector<Entry> entries;
  for (const auto& [key, value] : members(member(root, "cache"))) {
    Config config{as_name(text_of(member(root, "kernel_name")))};
    for (const JsonValue& name : elements(member(root, "tune_params_keys")))
      set_parameter(config, text_of(name), text_of(member(value, text_of(name))));
    entries.push_back({std::move(config), samples_of(member(value, "time"), member(value, "times"), 1),
                       text_of(member(value, "timestamp"))});
  }
  return entries;
}

std::vector<Entry> t4_entries(const JsonValue& root) {
  const std::string unit = text_of(member(member(root, "metadata"), "timeunit"));
  const double ms_per_unit = unit == "seconds"        ? 1e3
                             : unit == "microseconds" ? 1e-3
                             : unit == "nanoseconds"  ? 1e-6
                                                      : 1;
  std::vector<Entry> entries;
  for (const JsonValue& result : elements(member(root, "results"))) {
    Entry entry{
        config_of("Kernel", member(result, "configuration")), {}, text_of(member(result, "timestamp"))};
    for (const JsonValue& figure : elements(member(result, "measurements"))) {
      if (text_of(member(result, "invalidity")) == "correct" && text_of(member(figure, "name")) == "time")
        entry.samples_ms =
            samples_of(member(figure, "value"), member(member(result, "times"), "runtimes"), ms_per_unit);
    }
    entries.push_back(std::move(entry));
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
      const std::string_view entries = file.content.substr(0, file.content.rfind('}') + 1);
      if (!parse_json(std::string(entries) + "}}", root).ok()) return status;
    }
    std::vector<Entry> entries = member(root, "cache").IsObject() ? cache_entries(root) : t4_entries(root);
    const size_t failed = std::erase_if(entries, [](const Entry& entry) { return entry.samples_ms.empty(); });
    if (entries.empty()) return absl::InvalidArgumentError("no config in it has a time");
    if (!file.problem)
      return absl::InvalidArgumentError(
          "it does not name the GEMM's shape: give --problem, such as 4096,4096,4096,1,f32");
    if (failed > 0) file.skip(absl::StrCat(failed, " of its configs, which failed"));

    for (Entry& entry : entries) {
      // The file does not name its back end, but MWG is a parameter of CLBlast's OpenCL kernel.
      const Device device{entry.config.params.contains("MWG") ? "opencl" : "cuda",
                          text_of(member(root, "device_name"))};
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
