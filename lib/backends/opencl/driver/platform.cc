#include "backends/opencl/driver/platform.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace gd::opencl {
namespace {

bool is_gpu(const cl::Device& device) { return (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_GPU) != 0; }

// A simulator may claim to be of every type.
bool is_cpu(const cl::Device& device) {
  return !is_gpu(device) && (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0;
}

bool is_usable(const cl::Device& device) {
  const std::string version = device.getInfo<CL_DEVICE_VERSION>();
  return !version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1") &&
         device.getInfo<CL_DEVICE_AVAILABLE>() && device.getInfo<CL_DEVICE_COMPILER_AVAILABLE>();
}

// Drivers pad their names with blanks and zeros.
std::string trimmed(const std::string& text) { return std::string(absl::StripAsciiWhitespace(text.c_str())); }

int vector_bytes(const cl::Device& device) {
  return 4 * std::clamp<int>(device.getInfo<CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT>(), 4, 16);
}

}  // namespace

absl::Status to_status(cl_int code, const char* doing) {
  if (code == CL_SUCCESS) return absl::OkStatus();
  static const auto& names = *new std::map<cl_int, const char*>{
#define GD_NAMED(code) {code, " (" #code ")"}
      GD_NAMED(CL_DEVICE_NOT_AVAILABLE),    GD_NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
      GD_NAMED(CL_OUT_OF_RESOURCES),        GD_NAMED(CL_OUT_OF_HOST_MEMORY),
      GD_NAMED(CL_BUILD_PROGRAM_FAILURE),   GD_NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
      GD_NAMED(CL_INVALID_VALUE),           GD_NAMED(CL_INVALID_CONTEXT),
      GD_NAMED(CL_INVALID_COMMAND_QUEUE),   GD_NAMED(CL_INVALID_MEM_OBJECT),
      GD_NAMED(CL_INVALID_BUFFER_SIZE),     GD_NAMED(CL_INVALID_PROGRAM_EXECUTABLE),
      GD_NAMED(CL_INVALID_WORK_GROUP_SIZE), GD_NAMED(CL_INVALID_EVENT_WAIT_LIST),
#undef GD_NAMED
  };
  const auto name = names.find(code);
  const bool memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY ||
                      code == CL_INVALID_BUFFER_SIZE;
  return {
      memory ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInternal,
      absl::StrCat("OpenCL failed while ", doing, ": error ", code, name == names.end() ? "" : name->second)};
}

absl::StatusOr<std::vector<cl::Device>> list_devices() {
  // Some drivers start up on the first query, and not safely from two threads.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::vector<cl::Platform> platforms;
  if (cl::Platform::get(&platforms) != CL_SUCCESS || platforms.empty()) {
    return absl::NotFoundError(
        "no OpenCL platform is installed: add the GPU's driver, or pocl-opencl-icd for the CPU");
  }
  std::vector<cl::Device> all;
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    std::ranges::copy_if(devices, std::back_inserter(all), is_usable);
  }
  if (all.empty())
    return absl::NotFoundError("no OpenCL platform has a device with version 1.2 and a compiler");
  std::stable_partition(all.begin(), all.end(), is_gpu);
  return all;
}

Device describe(const cl::Device& device) {
  const std::string vendor = trimmed(device.getInfo<CL_DEVICE_VENDOR>());
  return {.backend = "opencl",
          .name = trimmed(device.getInfo<CL_DEVICE_NAME>()),
          .family = is_cpu(device) ? absl::StrCat("cpu", 8 * vector_bytes(device)) : vendor,
          .features = absl::StrCat("units=", device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>())};
}

absl::StatusOr<Session> shared_session(int index) {
  GD_ASSIGN_OR_RETURN(const std::vector<cl::Device> devices, list_devices());
  if (index >= std::ssize(devices)) {
    return absl::NotFoundError(
        absl::StrCat("there is no opencl:", index, "; the last is opencl:", devices.size() - 1));
  }
  // Never destroyed: the driver may have shut down before static destructors run.
  static auto& sessions = *new std::map<int, Session>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!sessions.contains(index)) {
    cl_int code = CL_SUCCESS;
    const cl::Context context(devices[index], nullptr, nullptr, nullptr, &code);
    GD_RETURN_IF_ERROR(to_status(code, "making a context"));
    const cl::CommandQueue queue(context, devices[index], 0, &code);
    GD_RETURN_IF_ERROR(to_status(code, "making a queue"));
    sessions[index] = {context, devices[index], queue};
  }
  return sessions[index];
}

absl::StatusOr<Session> callers_session(cl_command_queue queue) {
  Session session{.queue = cl::CommandQueue(queue, /*retainObject=*/true)};
  GD_RETURN_IF_ERROR(
      to_status(session.queue.getInfo(CL_QUEUE_CONTEXT, &session.context), "reading the queue"));
  GD_RETURN_IF_ERROR(to_status(session.queue.getInfo(CL_QUEUE_DEVICE, &session.device), "reading the queue"));
  if (!is_usable(session.device))
    return absl::FailedPreconditionError("the queue's device lacks OpenCL 1.2 or a compiler");
  return session;
}

Hardware read_hardware(const Session& session) {
  const cl::Device& device = session.device;
  const auto limit = [](uint64_t value) { return static_cast<int64_t>(std::min(value, uint64_t{1} << 48)); };
  Hardware hardware{.cpu = is_cpu(device),
                    .doubles = absl::StrContains(device.getInfo<CL_DEVICE_EXTENSIONS>(), "cl_khr_fp64"),
                    .compute_units = std::max<int>(device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(), 1),
                    .megahertz = std::max<int>(device.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>(), 500),
                    .vector_bytes = vector_bytes(device),
                    .real_local = device.getInfo<CL_DEVICE_LOCAL_MEM_TYPE>() == CL_LOCAL,
                    .local_bytes = limit(device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()),
                    .max_group = limit(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>()),
                    .max_buffer_bytes = limit(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>())};
  // NVIDIA's driver offers 1,024 for the device, and then only 256 for each compiled kernel.
  if (!hardware.cpu) hardware.max_group = std::min<int64_t>(hardware.max_group, 256);
  const std::vector<size_t> sides = device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>();
  std::transform(sides.begin(), sides.begin() + std::min<size_t>(sides.size(), 3),
                 hardware.max_group_sides.begin(), limit);
  if (device.getInfo<CL_DEVICE_IMAGE_SUPPORT>()) {
    hardware.image_width = limit(device.getInfo<CL_DEVICE_IMAGE2D_MAX_WIDTH>());
    hardware.image_height = limit(device.getInfo<CL_DEVICE_IMAGE2D_MAX_HEIGHT>());
    std::vector<cl::ImageFormat> formats;
    session.context.getSupportedImageFormats(CL_MEM_READ_ONLY, CL_MEM_OBJECT_IMAGE2D, &formats);
    hardware.half_images = std::ranges::any_of(formats, [](const cl::ImageFormat& format) {
      return format.image_channel_order == CL_RGBA && format.image_channel_data_type == CL_HALF_FLOAT;
    });
  }
  return hardware;
}

}  // namespace gd::opencl
