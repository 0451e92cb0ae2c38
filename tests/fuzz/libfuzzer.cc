// libFuzzer's entry. GEMMDISPATCH_FUZZ names the target.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace gd::fuzz;
  static const auto target = [] {
    const char* name = std::getenv("GEMMDISPATCH_FUZZ");
    return std::ranges::find(targets(), std::string_view(name == nullptr ? "" : name), &Target::name);
  }();
  require(target != targets().end(), "GEMMDISPATCH_FUZZ names a folder of tests/fuzz/inputs");
  target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
