#include "store/merge.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "core/status.h"
#include "store/samples.h"

namespace gd {
namespace {

// A fleet has few kinds of device, so a list serves.
template <class Value>
class ByDevice {
 public:
  Value& operator[](const Device& device) {
    const auto found = std::ranges::find(entries_, device, &Entry::first);
    return (found == entries_.end() ? entries_.emplace_back(device, Value()) : *found).second;
  }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  using Entry = std::pair<Device, Value>;
  std::vector<Entry> entries_;
};

class Merge {
 public:
  // Every database, the target included, is surveyed before any is read.
  absl::Status survey(const Database& database) {
    GD_ASSIGN_OR_RETURN(const std::vector<Ranking> rankings, database.import_rankings());
    for (const auto& [device, source, statistic] : rankings) {
      std::string& agreed = statistics_[device].try_emplace(source, statistic).first->second;
      agreed = std::min(agreed, statistic);  // mean, median and min are in alphabetical order
    }
    return absl::OkStatus();
  }

  absl::Status read_input(const Database& database) {
    GD_ASSIGN_OR_RETURN(const std::vector<StoredDevice> devices, database.devices());
    for (const StoredDevice& stored : devices) {
      const auto add = [&](Measurement run) {
        rank(run);
        counts_.unreadable += !batch_.add(run).ok();
      };
      GD_ASSIGN_OR_RETURN(const int64_t unparsed, database.for_each_measurement({stored.device}, add));
      counts_.unreadable += unparsed;
    }
    return read_failures(database);
  }

  // Of the target's own runs, only those whose statistic must change are stored again.
  absl::Status read_target(const Database& database) {
    GD_ASSIGN_OR_RETURN(const std::vector<Ranking> rankings, database.import_rankings());
    for (const auto& [device, source, statistic] : rankings) {
      if (statistics_[device].try_emplace(source, statistic).first->second == statistic) continue;
      const auto add = [&](Measurement run) {
        if (rank(run)) counts_.unreadable += !batch_.add(run).ok();
      };
      GD_RETURN_IF_ERROR(database.for_each_measurement({device}, add).status());
    }
    return read_failures(database);
  }

  absl::StatusOr<MergeCounts> commit(Database& database) {
    GD_ASSIGN_OR_RETURN(counts_.runs, database.commit(batch_));
    for (const auto& [device, by_config] : failures_) {
      std::vector<Failure> failures;
      for (const auto& [key, failure] : by_config) failures.push_back(failure);
      GD_RETURN_IF_ERROR(database.commit_failures(device, failures));
    }
    return counts_;
  }

 private:
  // True if the run had another statistic than the agreed one.
  bool rank(Measurement& run) {
    const std::map<std::string, std::string>& by_source = statistics_[run.device];
    const auto agreed = by_source.find(run.source);
    if (agreed == by_source.end() || agreed->second == run.statistic) return false;
    run.statistic = agreed->second;
    if (!run.phases.empty()) run.time_ms = run_time_ms(run.phases, run.statistic);
    return true;
  }

  // Failures have no date, so of two causes the graver stays, and then the later in the alphabet.
  absl::Status read_failures(const Database& database) {
    return database.for_each_failure([&](const Device& device, const Failure& failure) {
      Failure& kept = failures_[device].try_emplace({failure.problem, failure.config}, failure).first->second;
      if (std::tie(failure.deadly, failure.reason) > std::tie(kept.deadly, kept.reason)) kept = failure;
    });
  }

  ByDevice<std::map<std::string, std::string>> statistics_;  // by tuner
  ByDevice<std::map<std::pair<std::string, std::string>, Failure>> failures_;
  MeasurementBatch batch_;
  MergeCounts counts_;
};

}  // namespace

absl::StatusOr<MergeCounts> merge_databases(std::span<const std::string> paths, Database& into) {
  Merge merge;
  GD_RETURN_IF_ERROR(merge.survey(into));
  // One at a time, since there may be more shards than a process may have open files.
  for (const auto pass : {&Merge::survey, &Merge::read_input}) {
    for (const std::string& path : paths) {
      GD_ASSIGN_OR_RETURN(const Database input, Database::open(path, Database::Access::kRecover));
      GD_RETURN_IF_ERROR((merge.*pass)(input));
    }
  }
  GD_RETURN_IF_ERROR(merge.read_target(into));
  return merge.commit(into);
}

absl::Status copy_winners(const Database& from, std::span<const DeviceWinners> winners, Database& into) {
  MeasurementBatch batch;
  for (const auto& [device, rows] : winners) {
    for (const Winner& row : rows) {
      // The row itself serves if it was edited, and so matches no run.
      GD_ASSIGN_OR_RETURN(Measurement run, row.as_measurement(device));
      const auto keep = [&](Measurement stored) {
        if (row.came_from(stored) && stored.chosen == run.chosen && stored.version == run.version)
          run = std::move(stored);
      };
      GD_RETURN_IF_ERROR(from.for_each_measurement({device, run.problem}, keep).status());
      GD_RETURN_IF_ERROR(batch.add(run));
    }
  }
  return into.commit(batch).status();
}

}  // namespace gd
