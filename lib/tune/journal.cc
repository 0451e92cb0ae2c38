#include "tune/journal.h"

#include <cmath>
#include <filesystem>
#include <fstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/hash.h"

namespace gd {
namespace {

constexpr char kSuffix[] = ".campaign-";
// Ends a line that was written whole.
constexpr char kEnd[] = ";";

bool read_figure(const std::string& text, double& value) {
  return absl::SimpleAtod(text, &value) && std::isfinite(value) && value >= 0;
}

}  // namespace

Journal::Journal(const std::string& database, std::string_view identity)
    : path_(absl::StrCat(database, kSuffix, absl::Hex(stable_hash(identity), absl::kZeroPad16))) {
  std::ifstream file(path_);
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    double spent_ms = 0;
    if (words.size() < 4 || words.back() != kEnd || !read_figure(words[0], spent_ms)) continue;
    spent_ms_ = spent_ms;
    if (words[2] == "tuned" || words[2] == "busy") tuned_[words[1]] = words[2] == "busy";
    if (Standing standing;
        words.size() == 5 && read_figure(words[2], standing.call_ms) && read_figure(words[3], standing.room))
      standings_[words[1]] = standing;
  }
}

void Journal::create() const { const std::ofstream file(path_, std::ios::app); }

void Journal::add_standing(const std::string& problem, const Standing& standing, double spent_ms) {
  standings_[problem] = standing;
  append(absl::StrCat(problem, " ", standing.call_ms, " ", standing.room), spent_ms);
}

void Journal::add_tuned(const std::string& problem, bool busy, double spent_ms) {
  tuned_[problem] = busy;
  append(absl::StrCat(problem, busy ? " busy" : " tuned"), spent_ms);
}

void Journal::append(const std::string& entry, double spent_ms) {
  spent_ms_ = spent_ms;
  // The newline comes first, in case the last line was cut.
  std::ofstream(path_, std::ios::app) << absl::StrCat("\n", spent_ms, " ", entry, " ", kEnd);
}

void Journal::discard() {
  std::error_code absent;
  std::filesystem::remove(path_, absent);
  standings_.clear();
  tuned_.clear();
  spent_ms_ = 0;
}

bool has_unfinished_campaign(const std::string& database) {
  const std::filesystem::path prefix = std::filesystem::absolute(database + kSuffix);
  std::error_code unlisted;
  for (const auto& entry : std::filesystem::directory_iterator(prefix.parent_path(), unlisted)) {
    if (entry.path().native().starts_with(prefix.native())) return true;
  }
  return false;
}

}  // namespace gd
