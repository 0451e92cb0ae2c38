#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/match.h"

namespace gd {

// gemmbench's command line; main.cc describes each option.
struct BenchOptions {
  std::vector<std::string> workload;
  std::string dtype;
  std::vector<std::string> classes;
  int random = 0;
  uint64_t seed = 1;

  std::string device = "cpu";
  std::string db;
  bool untuned = false;
  int threads = 0;
  bool planned = false;
  bool cold = false;
  double seconds = 0.6;

  std::string peers_folder;
  std::vector<std::string> peers;
  bool json = false;

  std::vector<std::string> command_line;  // which worker processes are given again

  bool wants_peer(const std::string& name) const { return admits(peers, name); }
  bool wants_class(const std::string& name) const { return admits(classes, name); }

 private:
  static bool admits(const std::vector<std::string>& list, const std::string& name) {
    return list.empty() || std::any_of(list.begin(), list.end(), [&](const std::string& each) {
             return absl::EqualsIgnoreCase(each, name);
           });
  }
};

}  // namespace gd
