// Finds back ends and opens their devices by name.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend.h"

namespace gd {

// Names a device of this machine: `cpu`, `cuda`, `cuda:1`.
struct DeviceId {
  std::string backend = "cpu";
  int index = 0;
};

// `cpu`, or `cuda:0`.
std::string to_string(const DeviceId& id);

// Takes any letter case. Fails on other text, such as the name of a stored device.
absl::StatusOr<DeviceId> parse_device_id(std::string_view text);

// Loads the back end's module on first use, and never unloads it. NotFound if it cannot be loaded.
absl::StatusOr<const Backend*> find_backend(std::string_view name);

// `id` replaces options.index.
absl::StatusOr<std::unique_ptr<Engine>> open_engine(const DeviceId& id, EngineOptions options = {});
absl::StatusOr<std::unique_ptr<Engine>> open_engine(std::string_view id, EngineOptions options = {});

struct LocalDevice {
  DeviceId id;
  Device device;
};

struct LocalDevices {
  std::vector<LocalDevice> found;  // the CPU first
  struct Absent {
    std::string backend;
    absl::Status why;
  };
  std::vector<Absent> absent;  // back ends with no module, driver or device here
};

LocalDevices local_devices();

}  // namespace gd
