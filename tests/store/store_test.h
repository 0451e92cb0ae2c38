#pragma once

#include <string>
#include <vector>

#include "store/database.h"
#include "support/scratch.h"

namespace gd {

inline const Device kGpu{"cuda", "Test GPU", "sm_90", "sms=132"};

inline Measurement make_run(const std::string& config, double time_ms, const std::string& source = kOwnTuner,
                            const std::string& problem = "64,64,64,1,f16") {
  return {.device = kGpu,
          .problem = parse_problem(problem).value(),
          .config = parse_config(config).value(),
          .phases = {{"kernel", {time_ms}}},
          .time_ms = time_ms,
          .source = source,
          .version = "1",
          .statistic = "mean"};
}

inline MeasurementBatch batch_of(const std::vector<Measurement>& runs) {
  MeasurementBatch batch;
  for (const Measurement& run : runs) EXPECT_EQ(batch.add(run), absl::OkStatus());
  return batch;
}

inline std::vector<Measurement> all_runs(const Database& database, const Device& device = kGpu) {
  std::vector<Measurement> runs;
  EXPECT_EQ(
      database.for_each_measurement({device}, [&](Measurement m) { runs.push_back(std::move(m)); }).value(),
      0);
  return runs;
}

class StoreTest : public ScratchTest {
 protected:
  using enum Database::Access;

  absl::StatusOr<Database> open(Database::Access access, const std::string& name = "gemm.db") const {
    return Database::open(path(name), access, std::chrono::milliseconds(0));
  }
};

}  // namespace gd
