// gemmdb devices: this machine's devices, and those in the database.

#include <algorithm>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "command.h"
#include "core/status.h"
#include "dispatch/backends.h"
#include "json.h"
#include "report/text_table.h"

namespace gd {
namespace {

struct Row : StoredDevice {
  std::string id;  // empty if this machine does not have it
};

std::vector<Row> join(const std::vector<LocalDevice>& local, const std::vector<StoredDevice>& stored) {
  std::vector<Row> rows;
  for (const auto& [id, device] : local) {
    const auto found = std::ranges::find(stored, device, &StoredDevice::device);
    rows.push_back({found == stored.end() ? StoredDevice{device} : *found, to_string(id)});
  }
  for (const StoredDevice& device : stored) {
    if (std::ranges::count(local, device.device, &LocalDevice::device) == 0) rows.push_back({device});
  }
  return rows;
}

class DevicesCommand : public Command {
 public:
  Usage usage() override { return {"devices", "List this machine's devices and those in the database"}; }

  absl::Status run(const CommonOptions& common) override {
    GD_ASSIGN_OR_RETURN(const Database database, common.open_for_reading());
    GD_ASSIGN_OR_RETURN(const std::vector<StoredDevice> stored, database.devices());
    const LocalDevices local = local_devices();

    Json json = Json::array();
    TextTable table({"id", "device", "backend", "family", "features", ">problems", ">measurements"});
    for (const Row& row : join(local.found, stored)) {
      const Device& d = row.device;
      json.push_back({{"device", d.name},
                      {"backend", d.backend},
                      {"family", d.family},
                      {"features", d.features},
                      {"local", !row.id.empty()},
                      {"id", row.id.empty() ? Json() : Json(row.id)},
                      {"problems", row.problems},
                      {"measurements", row.measurements}});
      table.add({row.id.empty() ? "(stored)" : row.id, d.name, d.backend, d.family, d.features,
                 absl::StrCat(row.problems), absl::StrCat(row.measurements)});
    }
    if (common.json) {
      print_json(json);
    } else {
      std::cout << table.str();
    }
    for (const auto& [backend, why] : local.absent)
      std::cerr << "no " << backend << " device here: " << why.message() << '\n';
    return absl::OkStatus();
  }
};

}  // namespace

std::unique_ptr<Command> make_devices_command() { return std::make_unique<DevicesCommand>(); }

}  // namespace gd
