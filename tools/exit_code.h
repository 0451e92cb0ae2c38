// How the tools end.
#pragma once

#include <exception>
#include <iostream>
#include <string>

#include "absl/status/status.h"
#include "report/text_table.h"

namespace gd {

inline constexpr int kFailed = 1;
inline constexpr int kWrongUsage = 2;

// Prints the error, if there is one or standard output could not be written.
inline int exit_code(const char* program, absl::Status status, bool wrong_usage) {
  if (!std::cout.flush()) status.Update(absl::DataLossError("cannot write to standard output"));
  if (status.ok()) return 0;
  std::cerr << program << ": " << printable(std::string(status.message())) << '\n';
  return wrong_usage ? kWrongUsage : kFailed;
}

// Turns an exception, such as running out of memory, into a message.
inline int guarded_main(const char* program, int (*run)(int, char**), int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    return exit_code(program, absl::InternalError(error.what()), false);
  }
}

}  // namespace gd
