// gemmdb profile: the kernels and GEMMs of a trace, or of the stored winners.

#include "profile.h"

#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "command.h"
#include "core/status.h"
#include "device_option.h"
#include "dispatch/shipped.h"
#include "formats/trace.h"
#include "report/text_table.h"
#include "store/winner_table.h"

namespace gd {
namespace {

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json times_json(const Times& times) {
  return {{"calls", times.calls},
          {"total_us", times.total_us},
          {"mean_us", times.mean_us()},
          {"min_us", times.min_us},
          {"max_us", times.max_us}};
}

Json kernel_json(const KernelRow& row) {
  Json json = {{"name", row.name}};
  json.update(times_json(row.times));
  json["tensor_cores"] = or_null(uses_tensor_cores(row.name));
  json["occupancy"] = or_null(row.occupancy);
  return json;
}

Json gemm_json(const Profile& profile, const GemmRow& row) {
  Json json = {{"problem", row.problem ? Json(to_string(*row.problem)) : Json()}, {"operator", row.op}};
  json.update(times_json(row.times));
  json.update({{"kernels", row.kernels},
               {"share", profile.share(row)},
               {"tflops", row.problem ? positive_or_null(row.tflops()) : Json()},
               {"layout_known", row.layout_known},
               {"misaligned", row.problem ? Json(!misaligned_operands(*row.problem).empty()) : Json()},
               {"stored_us", row.stored ? Json(row.stored->time_ms * 1000) : Json()},
               {"stored_by", row.stored ? Json(row.stored->source) : Json()},
               {"saving_us", row.stored ? Json(row.saving_us()) : Json()}});
  return json;
}

std::string percent(std::optional<double> fraction) {
  return fraction ? absl::StrFormat("%.1f%%", 100 * *fraction) : "-";
}

class ProfileCommand : public Command {
 public:
  Usage usage() override {
    return {"profile",
            "Show the kernels and GEMMs of a PyTorch or Paddle trace",
            {{"TRACE", "A JSON trace, gzipped or not; else the kernels of the stored winners", &trace_},
             {"--device", "The device whose stored results to use; else the trace's", &device_, "DEVICE"},
             {"--launches", "Group kernels by operator, grid, block, registers and shared memory too",
              &by_launch_},
             {"--top", "The rows of each table to print; 0 for all, with whole names", &top_, "N"}}};
  }

  absl::Status run(const CommonOptions& common) override {
    if (top_ < 0) return usage_error("--top must not be negative");
    absl::StatusOr<Database> database = trace_.empty() ? common.open_for_reading() : common.open_if_present();
    GD_RETURN_IF_ERROR(database.status());
    GD_ASSIGN_OR_RETURN(const Profile profile,
                        trace_.empty() ? from_database(*database) : load_profile(trace_, *database, device_));
    if (common.json) {
      print_json(profile_json(profile));
      return absl::OkStatus();
    }
    print_kernels(profile);
    print_gemms(profile);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Profile> from_database(const Database& database) const {
    GD_ASSIGN_OR_RETURN(const DeviceFilter wanted, device_filter(device_, database));
    GD_ASSIGN_OR_RETURN(const std::vector<StoredDevice> devices, database.devices());
    std::vector<Profile> profiles;
    std::vector<std::string> names;
    for (const StoredDevice& stored : devices) {
      if (!wanted(stored.device)) continue;
      GD_ASSIGN_OR_RETURN(Profile profile, stored_profile(database, stored.device));
      if (profile.launches.empty()) continue;
      profiles.push_back(std::move(profile));
      names.push_back(stored.device.name);
    }
    if (profiles.size() > 1) return usage_error("choose with --device: " + absl::StrJoin(names, ", "));
    if (profiles.size() == 1) return std::move(profiles[0]);
    return absl::NotFoundError(
        "no GPU kernels are stored: give a trace, or run `gemmdb tune --device cuda` first");
  }

  template <class Row>
  std::span<const Row> top(const std::vector<Row>& rows) const {
    return std::span(rows).first(top_ == 0 ? rows.size() : std::min<size_t>(top_, rows.size()));
  }

  void print(const char* title, const TextTable& table, size_t rows) const {
    const bool cut = top_ > 0 && rows > static_cast<size_t>(top_);
    absl::PrintF("\n%s%s\n%s", title,
                 cut ? absl::StrFormat(" (%d of %d; --top 0 shows all)", top_, rows) : "", table.str("  "));
  }

  std::string shortened(const std::string& name) const {
    constexpr size_t kWidth = 90;
    if (top_ == 0) return name;
    const std::string plain = absl::StrReplaceAll(name, {{"void ", ""}, {"(anonymous namespace)::", ""}});
    return plain.size() <= kWidth ? plain : plain.substr(0, kWidth - 3) + "...";
  }

  void print_kernels(const Profile& profile) const {
    if (profile.launches.empty()) {
      std::cout << "The trace has no GPU kernels.\n";
      return;
    }
    for (const auto& [id, name] : profile.gpus) absl::PrintF("GPU %d  %s\n", id, printable(name));
    const double kernel_us = profile.kernel_us();
    absl::PrintF("%s us in kernels, occupancy %s, SM efficiency %s, tensor cores %s\n",
                 format_figure(kernel_us), percent(profile.occupancy()), percent(profile.sm_efficiency()),
                 percent(profile.tensor_core_ratio()));

    std::vector<std::string> headings = {">calls",  ">total us", ">share",     ">mean us",
                                         ">min us", ">max us",   ">occupancy", "tensor cores"};
    if (by_launch_) headings.insert(headings.end(), {"grid", "block", ">registers", ">shared", "operator"});
    headings.emplace_back("kernel");
    TextTable table(headings);
    const std::vector<KernelRow> rows = by_launch_ ? profile.launches : profile.kernels();
    for (const KernelRow& row : top(rows)) {
      const Times& times = row.times;
      const std::optional<bool> tensor_cores = uses_tensor_cores(row.name);
      std::vector<std::string> cells = {std::to_string(times.calls),
                                        format_figure(times.total_us),
                                        kernel_us > 0 ? percent(times.total_us / kernel_us) : "-",
                                        format_figure(times.mean_us()),
                                        format_figure(times.min_us),
                                        format_figure(times.max_us),
                                        percent(row.occupancy),
                                        !tensor_cores   ? "?"
                                        : *tensor_cores ? "yes"
                                                        : "no"};
      if (by_launch_) {
        cells.insert(cells.end(), {absl::StrJoin(row.grid, "x"), absl::StrJoin(row.block, "x"),
                                   std::to_string(row.registers), std::to_string(row.shared_bytes), row.op});
      }
      cells.push_back(shortened(row.name));
      table.add(std::move(cells));
    }
    print("Kernels", table, rows.size());
  }

  void print_gemms(const Profile& profile) const {
    if (profile.gemms.empty()) {
      std::cout << "\nThe trace has no GEMM operators.\n";
      return;
    }
    TextTable table({"problem", "operator", ">calls", ">total us", ">share", ">mean us", ">TFLOP/s",
                     ">stored us", ">saving us", "notes"});
    for (const GemmRow& row : top(profile.gemms)) {
      std::vector<std::string> notes;
      const std::string misaligned = row.problem ? misaligned_operands(*row.problem) : "";
      if (!misaligned.empty()) notes.push_back("misaligned " + misaligned);
      if (row.problem && !row.layout_known) notes.emplace_back("layout unknown");
      if (!row.on_gpu && !profile.launches.empty()) notes.emplace_back("host time");
      if (row.stored && row.stored->source != kOwnTuner) notes.push_back("stored by " + row.stored->source);
      table.add({row.problem ? to_string(*row.problem) : "?", row.op, std::to_string(row.times.calls),
                 format_figure(row.times.total_us), percent(profile.share(row)),
                 format_figure(row.times.mean_us()),
                 row.problem && row.times.total_us > 0 ? format_figure(row.tflops()) : "-",
                 row.stored ? format_figure(row.stored->time_ms * 1000) : "-",
                 row.stored ? format_figure(row.saving_us()) : "-", absl::StrJoin(notes, ", ")});
    }
    print("GEMMs", table, profile.gemms.size());
    if (!trace_.empty()) print_advice(profile);
  }

  static void print_advice(const Profile& profile) {
    double saving_us = 0;
    int64_t stored = 0, untuned = 0, shapeless = 0;
    for (const GemmRow& row : profile.gemms) {
      if (row.stored) saving_us += row.saving_us();
      ++(row.stored ? stored : row.problem ? untuned : shapeless);
    }
    std::cout << '\n';
    if (stored > 0)
      absl::PrintF("The stored times of %s would save %s us.\n", count_of(stored, "GEMM"),
                   format_figure(saving_us));
    if (untuned > 0)
      absl::PrintF("No time is stored for %s: `gemmdb tune` takes this trace.\n", count_of(untuned, "GEMM"));
    if (shapeless > 0)
      std::cout << "Some GEMMs have no known shape or type: profile with record_shapes=True.\n";
  }

  std::string trace_;
  std::string device_;
  bool by_launch_ = false;
  int top_ = 20;
};

}  // namespace

absl::StatusOr<Profile> load_profile(const std::string& trace, const Database& database,
                                     const std::string& device) {
  GD_ASSIGN_OR_RETURN(const DeviceFilter named, device_filter(device.empty() ? "cpu" : device, database));
  GD_ASSIGN_OR_RETURN(InputFile file, InputFile::open(trace));
  GD_ASSIGN_OR_RETURN(Profile profile, read_trace(file));
  const DeviceFilter traced = [&](const Device& stored) {
    return std::ranges::any_of(profile.gpus,
                               [&](const Gpu& gpu) { return absl::EqualsIgnoreCase(gpu.name, stored.name); });
  };
  for (const bool on_gpu : {false, true}) {
    const DeviceFilter& wanted = on_gpu && device.empty() ? traced : named;
    GD_ASSIGN_OR_RETURN(const std::vector<DeviceWinners> stored, database.winners(wanted));
    add_stored_times(profile, on_gpu, stored);
    for (const ShippedTable& table : shipped_tables()) {
      GD_ASSIGN_OR_RETURN(const auto shipped, parse_winner_table(table.text, table.name, wanted));
      add_stored_times(profile, on_gpu, shipped);
    }
  }
  return profile;
}

Json profile_json(const Profile& profile) {
  Json gpus = Json::array(), kernels = Json::array(), launches = Json::array(), gemms = Json::array();
  for (const auto& [id, name] : profile.gpus) gpus.push_back({{"id", id}, {"name", name}});
  for (const KernelRow& row : profile.kernels()) kernels.push_back(kernel_json(row));
  for (const KernelRow& row : profile.launches) {
    launches.emplace_back(kernel_json(row))
        .update({{"operator", row.op},
                 {"grid", row.grid},
                 {"block", row.block},
                 {"registers", row.registers},
                 {"shared_bytes", row.shared_bytes},
                 {"blocks_per_sm", or_null(row.blocks_per_sm)}});
  }
  for (const GemmRow& row : profile.gemms) gemms.push_back(gemm_json(profile, row));
  return {{"gpus", std::move(gpus)},
          {"kernel_us", profile.kernel_us()},
          {"elapsed_us", profile.elapsed_us},
          {"occupancy", or_null(profile.occupancy())},
          {"sm_efficiency", or_null(profile.sm_efficiency())},
          {"tensor_core_ratio", or_null(profile.tensor_core_ratio())},
          {"kernels", std::move(kernels)},
          {"launches", std::move(launches)},
          {"gemms", std::move(gemms)}};
}

std::unique_ptr<Command> make_profile_command() { return std::make_unique<ProfileCommand>(); }

}  // namespace gd
