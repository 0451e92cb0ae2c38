// What `--device` means: cpu, opencl[:N], cuda[:N] or a device's name, in any letter case.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "store/database.h"

namespace gd {

// The devices, of this machine or in the database, that `text` names. Several may share a name.
// NotFound, with the known names, if it is a name and none has it.
absl::StatusOr<std::vector<Device>> find_devices(const std::string& text, const Database& database);

// Takes every device if `text` is empty.
absl::StatusOr<DeviceFilter> device_filter(const std::string& text, const Database& database);

// `AMD EPYC 7B13 (cpu)`
std::string describe(const Device& device);

}  // namespace gd
