#include "tune/shard.h"

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace gd {

absl::StatusOr<Shard> parse_shard(const std::string& text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('/', 1));
  Shard shard;
  if (absl::SimpleAtoi(parts.first, &shard.index) && absl::SimpleAtoi(parts.second, &shard.count) &&
      shard.index >= 1 && shard.index <= shard.count && shard.count <= kMaxShards) {
    return shard;
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("\"%s\" is no shard: write I/N, with I from 1 to N, and N up to %d", text, kMaxShards));
}

std::string shard_path(const std::string& database, const Shard& shard) {
  std::filesystem::path path = database;
  return path.replace_extension(
      absl::StrFormat(".shard-%d-of-%d%s", shard.index, shard.count, path.extension().string()));
}

std::optional<ShardFile> parse_shard_path(const std::string& path) {
  constexpr std::string_view kMark = ".shard-";
  std::string name = std::filesystem::path(path).filename();
  const size_t mark = name.rfind(kMark);
  if (mark == std::string::npos) return std::nullopt;
  const size_t begin = mark + kMark.size(), end = std::min(name.find('.', begin), name.size());
  const absl::StatusOr<Shard> shard =
      parse_shard(absl::StrReplaceAll(name.substr(begin, end - begin), {{"-of-", "/"}}));
  if (!shard.ok()) return std::nullopt;
  return ShardFile{name.erase(mark, end - mark), *shard};
}

Workload take_shard(const Workload& workload, const Shard& shard) {
  std::vector<std::tuple<double, std::string, size_t>> ranked;
  ranked.reserve(workload.size());
  for (const WorkloadItem& item : workload)
    ranked.emplace_back(item.problem.flops() * item.calls, to_string(item.problem), ranked.size());
  std::ranges::sort(ranked, std::greater());

  // Dealt forth and back, so that the first shard does not get the heaviest of every round.
  std::vector<size_t> mine;
  for (size_t i = 0; i < ranked.size(); ++i) {
    const auto turn = static_cast<int>(i % (2 * shard.count));
    if (std::min(turn + 1, 2 * shard.count - turn) == shard.index) mine.push_back(std::get<2>(ranked[i]));
  }
  std::ranges::sort(mine);
  Workload part;
  for (const size_t place : mine) part.push_back(workload[place]);
  return part;
}

}  // namespace gd
