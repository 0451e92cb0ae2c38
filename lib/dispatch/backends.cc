#include "dispatch/backends.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "backends/cpu/backend.h"
#include "core/module.h"
#include "core/status.h"

namespace gd {
namespace {

constexpr std::string_view kBackends[] = {"cpu", "cuda", "opencl"};

bool is_backend(std::string_view name) {
  return std::count(std::begin(kBackends), std::end(kBackends), name) != 0;
}

// The loader keeps one copy of a module, however often it is asked, so there is nothing to cache here.
absl::StatusOr<const Backend*> load_module(const std::string& name) {
  const std::string file = "libgemmdispatch_" + name + ".so";
  void* const entry = module_entry(file.c_str(), kModuleEntry);
  if (entry == nullptr) {
    return absl::NotFoundError(absl::StrCat("the ", name, " back end is not available: ", dlerror()));
  }
  const Backend* backend = reinterpret_cast<ModuleEntry>(entry)(GD_RELEASE);
  if (backend == nullptr) return absl::NotFoundError(file + " is not of this release, " GD_RELEASE);
  return backend;
}

}  // namespace

std::string to_string(const DeviceId& id) {
  return id.backend == "cpu" && id.index == 0 ? id.backend : absl::StrCat(id.backend, ":", id.index);
}

absl::StatusOr<DeviceId> parse_device_id(std::string_view text) {
  std::string word(text);
  absl::StripAsciiWhitespace(&word);
  const size_t colon = word.find(':');
  DeviceId id{absl::AsciiStrToLower(word.substr(0, colon))};
  const bool has_index = colon != std::string::npos;
  if (!is_backend(id.backend) || (has_index && !absl::SimpleAtoi(word.substr(colon + 1), &id.index)) ||
      id.index < 0) {
    return absl::InvalidArgumentError("unknown device '" + word + "': expected cpu, cuda[:N] or opencl[:N]");
  }
  return id;
}

absl::StatusOr<const Backend*> find_backend(std::string_view name) {
  if (!is_backend(name)) return absl::InvalidArgumentError("unknown back end '" + std::string(name) + "'");
  if (name == "cpu") return &cpu::backend();
  return load_module(std::string(name));
}

absl::StatusOr<std::unique_ptr<Engine>> open_engine(const DeviceId& id, EngineOptions options) {
  GD_ASSIGN_OR_RETURN(const Backend* backend, find_backend(id.backend));
  options.index = id.index;
  return backend->open(options);
}

absl::StatusOr<std::unique_ptr<Engine>> open_engine(std::string_view id, EngineOptions options) {
  GD_ASSIGN_OR_RETURN(const DeviceId parsed, parse_device_id(id));
  return open_engine(parsed, std::move(options));
}

LocalDevices local_devices() {
  LocalDevices local;
  for (const std::string_view name : kBackends) {
    const absl::StatusOr<const Backend*> backend = find_backend(name);
    const absl::StatusOr<std::vector<Device>> devices =
        backend.ok() ? (*backend)->devices() : backend.status();
    if (!devices.ok()) {
      local.absent.push_back({std::string(name), devices.status()});
      continue;
    }
    int index = 0;
    for (const Device& device : *devices) local.found.push_back({{std::string(name), index++}, device});
  }
  return local;
}

}  // namespace gd
