#include "backends/opencl/driver/programs.h"

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "core/hash.h"
#include "core/status.h"
#include "store/file.h"
#include "store/location.h"

namespace gd::opencl {
namespace {

constexpr size_t kMaxEntryBytes = 64 << 20;
constexpr size_t kLogBytes = 600;

std::string digest(std::string_view bytes) {
  return absl::StrCat(absl::Hex(stable_hash(bytes), absl::kZeroPad16));
}

std::string source_of(const std::string& kernel) {
  std::string source;
  for (const char* header : {"arguments.h", "common.cl"}) source += kernel_file(header);
  if (kernel != "reshape") source += kernel_file("output.cl");
  return source += kernel_file(kernel + ".cl");
}

std::string driver_of(const cl::Device& device) {
  const cl::Platform platform(device.getInfo<CL_DEVICE_PLATFORM>());
  return absl::StrCat(platform.getInfo<CL_PLATFORM_VERSION>(), "\n", device.getInfo<CL_DEVICE_NAME>(), "\n",
                      device.getInfo<CL_DEVICE_VERSION>(), "\n", device.getInfo<CL_DRIVER_VERSION>(), "\n");
}

}  // namespace

Programs::Programs(const Session& session, bool save)
    : session_(session), saves_(save), folder_(locate_cache("opencl")), driver_(driver_of(session.device)) {}

absl::StatusOr<Kernel*> Programs::kernel(const std::string& name, const std::string& options) {
  const std::string request = name + options;
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = kernels_.find(request); known != kernels_.end()) return &known->second;
    if (const auto known = refusals_.find(request); known != refusals_.end()) return known->second;
  }
  // Unlocked, so that a thread whose kernel is ready never waits for another's compiler.
  const std::string source = source_of(name);
  const std::string key = absl::StrCat(driver_, digest(source), " ", request, "\n");
  const std::string path = folder_.empty() ? "" : absl::StrCat(folder_, "/", name, "-", digest(key));
  absl::StatusOr<cl::Program> program = load(path, key);
  if (!program.ok()) {
    program = build(source, options);
    if (absl::IsInternal(program.status())) {  // memory may be free next time
      const std::lock_guard lock(mutex_);
      refusals_.emplace(request, program.status());
    }
    GD_RETURN_IF_ERROR(program.status());
    if (saves_ && !path.empty()) save(path, key, *program);
  }
  cl_int code = CL_SUCCESS;
  const cl::Kernel handle(*program, name.c_str(), &code);
  GD_RETURN_IF_ERROR(to_status(code, "making a kernel"));

  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = kernels_.try_emplace(request);
  if (is_new) {
    entry->second.handle = handle;
    entry->second.max_group = handle.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(session_.device);
  }
  return &entry->second;
}

absl::StatusOr<cl::Program> Programs::build(const std::string& source, const std::string& options) const {
  cl_int code = CL_SUCCESS;
  cl::Program program(session_.context, source, /*build=*/false, &code);
  GD_RETURN_IF_ERROR(to_status(code, "reading a kernel"));
  // Some drivers print warnings to the application's standard error.
  code = program.build({session_.device}, ("-cl-std=CL1.2 -w" + options).c_str());
  if (code == CL_SUCCESS) return program;
  const absl::Status status = to_status(code, "compiling a kernel");
  return absl::Status(
      status.code(),
      absl::StrCat(status.message(), ": ",
                   program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(session_.device).substr(0, kLogBytes)));
}

// An entry is its key, the binary's digest and the binary. Drivers may crash on a damaged binary, so none
// reaches them.
absl::StatusOr<cl::Program> Programs::load(const std::string& path, const std::string& key) const {
  GD_ASSIGN_OR_RETURN(const std::string entry, read_file(path, kMaxEntryBytes));
  const size_t header = key.size() + digest("").size();
  const std::string_view binary = std::string_view(entry).substr(std::min(header, entry.size()));
  if (!entry.starts_with(key + digest(binary))) return absl::DataLossError("the entry is damaged");
  cl_int code = CL_SUCCESS;
  cl::Program program(session_.context, {session_.device},
                      {std::vector<unsigned char>(binary.begin(), binary.end())}, nullptr, &code);
  if (code == CL_SUCCESS) code = program.build({session_.device});
  GD_RETURN_IF_ERROR(to_status(code, "loading a kernel"));
  return program;
}

// A GEMM can do without the cache, so failures are not passed on.
void Programs::save(const std::string& path, const std::string& key, const cl::Program& program) const {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error) return;
  // The program has a binary for each device of the context, and only ours was built.
  for (const std::vector<unsigned char>& bytes : program.getInfo<CL_PROGRAM_BINARIES>()) {
    const std::string binary(bytes.begin(), bytes.end());
    if (!binary.empty()) write_file(path, absl::StrCat(key, digest(binary), binary)).IgnoreError();
  }
}

}  // namespace gd::opencl
