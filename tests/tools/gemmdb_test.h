#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "tools/run_command.h"

namespace gd {

inline constexpr char kArmDevice[] = "OpenCL 3.0 PoCL HSTR: pthread-x86_64-pc-linux-gnu-haswell";

inline ::testing::AssertionResult contains(const std::string& text, const std::string& part) {
  if (absl::StrContains(text, part)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "'" << part << "' is not in:\n" << text;
}

class GemmdbTest : public CommandTest {
 protected:
  GemmdbTest() { environment_["GEMMDISPATCH_DB"] = "gemm.db"; }

  // The output of a command that must succeed.
  nlohmann::json json(std::vector<std::string> arguments) const {
    arguments.emplace_back("--json");
    const CommandResult result = gemmdb(arguments);
    EXPECT_EQ(result.exit_code, 0) << result.err;
    return nlohmann::json::parse(result.out);
  }

  ::testing::AssertionResult fails(const std::vector<std::string>& arguments, int exit_code,
                                   const std::string& cause) const {
    const CommandResult result = gemmdb(arguments);
    if (result.exit_code == exit_code) return contains(result.err, cause);
    return ::testing::AssertionFailure() << "exit code " << result.exit_code << ": " << result.err;
  }

  bool exists(const std::string& name) const { return std::filesystem::exists(path(name)); }

  const std::string results_ = source_path("examples/arm-results");
};

}  // namespace gd
