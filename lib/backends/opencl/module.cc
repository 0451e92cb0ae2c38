// The module's entry point.
#include <cstring>

#include "backends/opencl/engine.h"
#include "core/status.h"

namespace gd::opencl {
namespace {

class OpenClBackend : public Backend {
 public:
  absl::StatusOr<std::vector<Device>> devices() const override {
    GD_ASSIGN_OR_RETURN(const std::vector<cl::Device> found, list_devices());
    std::vector<Device> described(found.size());
    std::ranges::transform(found, described.begin(), describe);
    return described;
  }

  absl::StatusOr<std::unique_ptr<Engine>> open(const EngineOptions& options) const override {
    GD_ASSIGN_OR_RETURN(const Session session,
                        options.stream != nullptr
                            ? callers_session(static_cast<cl_command_queue>(options.stream))
                            : shared_session(options.index));
    return make_engine(session, read_hardware(session), options.save_programs);
  }
};

}  // namespace
}  // namespace gd::opencl

extern "C" __attribute__((visibility("default"))) const gd::Backend* gemmdispatch_backend(
    const char* release) {
  static const auto* const backend = new gd::opencl::OpenClBackend;
  return std::strcmp(release, GD_RELEASE) == 0 ? backend : nullptr;
}
