#include "device_option.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "dispatch/backends.h"

namespace gd {

absl::StatusOr<std::vector<Device>> find_devices(const std::string& text, const Database& database) {
  if (const absl::StatusOr<DeviceId> id = parse_device_id(text); id.ok()) {
    const absl::StatusOr<std::unique_ptr<Engine>> engine = open_engine(*id);
    if (!engine.ok()) return absl::FailedPreconditionError(engine.status().message());
    return std::vector{(*engine)->device()};
  }

  std::vector<Device> found;
  std::set<std::string> names;
  const auto consider = [&](const Device& device) {
    names.insert("'" + device.name + "'");
    if (absl::EqualsIgnoreCase(device.name, text) && std::ranges::count(found, device) == 0)
      found.push_back(device);
  };
  GD_ASSIGN_OR_RETURN(const std::vector<StoredDevice> stored, database.devices());
  for (const StoredDevice& device : stored) consider(device.device);
  for (const LocalDevice& device : local_devices().found) consider(device.device);
  if (found.empty()) {
    return absl::NotFoundError(
        absl::StrCat("no device is named '", text, "'; there are ", absl::StrJoin(names, ", ")));
  }
  return found;
}

absl::StatusOr<DeviceFilter> device_filter(const std::string& text, const Database& database) {
  if (text.empty()) return DeviceFilter([](const Device&) { return true; });
  GD_ASSIGN_OR_RETURN(std::vector<Device> devices, find_devices(text, database));
  return DeviceFilter([devices = std::move(devices)](const Device& device) {
    return std::ranges::count(devices, device) > 0;
  });
}

std::string describe(const Device& device) {
  return absl::StrCat(device.name, " (", device.backend, device.family.empty() ? "" : ", ", device.family,
                      ")");
}

}  // namespace gd
