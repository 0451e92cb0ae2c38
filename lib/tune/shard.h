// One machine's part of a campaign.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "tune/workload.h"

namespace gd {

inline constexpr int kMaxShards = 10000;

struct Shard {
  int index = 1;  // from 1
  int count = 1;
};

// `2/8`
absl::StatusOr<Shard> parse_shard(const std::string& text);

// The file that a shard writes in place of `database`: gemm.shard-2-of-8.db for gemm.db.
std::string shard_path(const std::string& database, const Shard& shard);

struct ShardFile {
  std::string database_name;  // without its folder
  Shard shard;
};
// Undoes shard_path.
std::optional<ShardFile> parse_shard_path(const std::string& path);

// Takes a workload of distinct problems. The shards' sizes differ by one at most, and the heavy problems are
// spread among them. The split depends on neither the machine nor the workload's order.
Workload take_shard(const Workload& workload, const Shard& shard);

}  // namespace gd
