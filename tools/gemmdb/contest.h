#pragma once

#include "json.h"
#include "store/batch.h"
#include "tuner.h"

namespace gd {

// Times the best imported run of each problem on our own kernel, against the default, and stores the faster
// as measured. Another tuner's times may leave out work that a call must do, as ARM's leave out packing B.
// A contest that the database already holds is not held again.
// Gives an object for each problem, and reports each on standard error.
absl::StatusOr<Json> hold_contests(const MeasurementBatch& imported, const DeviceId& id,
                                   const CommonOptions& common, Supervisor& supervisor);

}  // namespace gd
