// Opens a device and a database for tuning.
#pragma once

#include <memory>
#include <optional>

#include "command.h"
#include "dispatch/backends.h"
#include "tune/shard.h"
#include "tune/tuner.h"

namespace gd {

// A device with a driver gets a process that can be replaced. Call it before any device is opened.
absl::StatusOr<Supervisor> supervise(const DeviceId& id);

// The file that tuning writes: the database, or a shard's own.
std::string written_path(const CommonOptions& common, const std::optional<Shard>& shard);

absl::StatusOr<std::unique_ptr<Tuner>> open_tuner(const DeviceId& id, const CommonOptions& common,
                                                  const Supervisor& supervisor, const TunerOptions& options,
                                                  const std::optional<Shard>& shard = {});

}  // namespace gd
