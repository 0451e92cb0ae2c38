// Our own table of winners, as `gemmdb export --format csv` writes it.

#include "core/status.h"
#include "formats/format.h"
#include "store/winner_table.h"

namespace gd {
namespace {

class WinnersFormat : public Format {
 public:
  bool recognises(std::string_view content) const override {
    return has_csv_header(content, {"backend", "problem", "config"});
  }
  bool has_large_files() const override { return true; }

  absl::Status read(const ResultFile& file) override {
    GD_ASSIGN_OR_RETURN(const std::vector<DeviceWinners> devices, parse_winner_table(file.content, "line"));
    for (const auto& [device, winners] : devices) {
      for (const Winner& winner : winners) {
        absl::StatusOr<Measurement> run = winner.as_measurement(device);
        if (run.ok()) {
          file.add(*std::move(run));
        } else {
          file.skip(winner.problem + ": " + std::string(run.status().message()));
        }
      }
    }
    return absl::OkStatus();
  }
};

}  // namespace

std::unique_ptr<Format> make_winners_format() { return std::make_unique<WinnersFormat>(); }

}  // namespace gd
