#include "backends/opencl/driver/addresses.h"

#include <sys/mman.h>

#include <map>
#include <mutex>
#include <shared_mutex>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace gd::opencl {
namespace {

struct Range {
  cl_mem buffer;
  size_t bytes;

  // One more, so that the address just past a buffer is not the start of the next.
  size_t reserved() const { return bytes + 1; }
};

struct Registry {
  std::shared_mutex mutex;
  std::map<std::byte*, Range, std::greater<>> ranges;
  std::map<cl_mem, std::byte*> starts;
};

// Never destroyed, since a driver may destroy buffers while the process exits.
Registry& registry() {
  static auto& registry = *new Registry;
  return registry;
}

void CL_CALLBACK forget(cl_mem /*buffer*/, void* start) {
  auto& [mutex, ranges, starts] = registry();
  const std::unique_lock lock(mutex);
  const Range range = ranges.extract(static_cast<std::byte*>(start)).mapped();
  starts.erase(range.buffer);
  munmap(start, range.reserved());
}

absl::StatusOr<std::byte*> start_of(const Range& range) {
  auto& [mutex, ranges, starts] = registry();
  std::unique_lock lock(mutex);
  if (const auto known = starts.find(range.buffer); known != starts.end()) return known->second;
  void* mapping =
      mmap(nullptr, range.reserved(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return absl::ErrnoToStatus(errno, "reserving addresses for a buffer");
  auto* const start = static_cast<std::byte*>(mapping);
  ranges[start] = range;
  starts[range.buffer] = start;
  lock.unlock();  // the driver may hold a lock of its own while it calls `forget`

  const cl_int code = clSetMemObjectDestructorCallback(range.buffer, forget, start);
  if (code == CL_SUCCESS) return start;
  forget(range.buffer, start);
  return to_status(code, "watching a buffer");
}

}  // namespace

absl::StatusOr<void*> address_of(cl_mem buffer, size_t offset) {
  const cl::Buffer held(buffer, /*retainObject=*/true);
  Range range{buffer};
  GD_RETURN_IF_ERROR(to_status(held.getInfo(CL_MEM_SIZE, &range.bytes), "reading a buffer"));
  if (held.getInfo<CL_MEM_TYPE>() != CL_MEM_OBJECT_BUFFER)
    return absl::InvalidArgumentError("the cl_mem is not a buffer");
  if (offset > range.bytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the offset, ", offset, ", is past the buffer's ", range.bytes, " bytes"));
  }
  GD_ASSIGN_OR_RETURN(std::byte* const start, start_of(range));
  return start + offset;
}

std::optional<Location> locate(const void* address) {
  auto& [mutex, ranges, starts] = registry();
  const std::shared_lock lock(mutex);
  const auto found = ranges.lower_bound(static_cast<const std::byte*>(address));
  if (found == ranges.end()) return {};
  const auto& [start, range] = *found;
  const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start);
  if (offset > range.bytes) return {};
  return Location{range.buffer, offset, range.bytes - offset};
}

}  // namespace gd::opencl
