#include "backends/opencl/driver/addresses.h"

#include <sys/mman.h>

#include <map>
#include <mutex>
#include <shared_mutex>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace gd::opencl {
namespace {

// NVIDIA's driver calls a buffer's destructor callback late, when its handle may already stand for a new
// buffer. A known handle therefore proves nothing, and each request sets a callback of its own.
constexpr int kMaxCallbacks = 256;  // they take memory, and a program may ask before every call

struct Range {
  cl_mem buffer;
  size_t bytes;
  int callbacks = 0;  // that are yet to come
  // The last request set none, so all of those may be an earlier buffer's. The range then stays until the
  // driver hands out the handle again.
  bool unwatched = false;

  // One more, so that the address just past a buffer is not the start of the next.
  size_t reserved() const { return bytes + 1; }
};

struct Registry {
  std::shared_mutex mutex;
  std::map<std::byte*, Range, std::greater<>> ranges;
  std::map<cl_mem, std::byte*> starts;  // of each handle's latest range

  void drop_if_unused(std::byte* start) {
    const Range range = ranges.at(start);
    if (range.callbacks > 0 || range.unwatched) return;
    if (const auto latest = starts.find(range.buffer); latest != starts.end() && latest->second == start) {
      starts.erase(latest);
    }
    ranges.erase(start);
    munmap(start, range.reserved());
  }

  absl::StatusOr<std::byte*> start_of(const Range& range) {
    if (const auto known = starts.find(range.buffer); known != starts.end()) {
      Range& earlier = ranges.at(known->second);
      if (earlier.bytes == range.bytes) return known->second;
      earlier.unwatched = false;  // its buffer is gone
      drop_if_unused(known->second);
    }
    void* mapping =
        mmap(nullptr, range.reserved(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) return absl::ErrnoToStatus(errno, "reserving addresses for a buffer");
    auto* const start = static_cast<std::byte*>(mapping);
    ranges[start] = range;
    return starts[range.buffer] = start;
  }
};

// Never destroyed, since a driver may destroy buffers while the process exits.
Registry& registry() {
  static auto& registry = *new Registry;
  return registry;
}

void CL_CALLBACK on_destroyed(cl_mem /*buffer*/, void* start) {
  const std::unique_lock lock(registry().mutex);
  --registry().ranges.at(static_cast<std::byte*>(start)).callbacks;
  registry().drop_if_unused(static_cast<std::byte*>(start));
}

absl::StatusOr<std::byte*> watch(const Range& wanted) {
  std::unique_lock lock(registry().mutex);
  GD_ASSIGN_OR_RETURN(std::byte* const start, registry().start_of(wanted));
  Range& range = registry().ranges.at(start);
  range.unwatched = range.callbacks == kMaxCallbacks;
  if (range.unwatched) return start;
  ++range.callbacks;
  lock.unlock();  // the driver may hold a lock of its own during a callback

  const cl_int code = clSetMemObjectDestructorCallback(wanted.buffer, on_destroyed, start);
  if (code == CL_SUCCESS) return start;
  on_destroyed(wanted.buffer, start);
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
  GD_ASSIGN_OR_RETURN(std::byte* const start, watch(range));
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
