#include "support/region.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "core/arithmetic.h"
#include "core/status.h"

namespace gd::testing {
namespace {

constexpr size_t kMargin = 1024;

absl::StatusOr<Buffer> map_between_guards(size_t bytes) {
  constexpr size_t kGuard = 1 << 20;  // a stray row may lie many pages away
  const size_t mapped = bytes + 2 * kGuard;
  void* mapping = mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return absl::ErrnoToStatus(errno, "mmap");
  Buffer buffer(static_cast<std::byte*>(mapping) + kGuard, [=](void*) { munmap(mapping, mapped); });
  if (mprotect(buffer.get(), bytes, PROT_READ | PROT_WRITE) != 0)
    return absl::ErrnoToStatus(errno, "mprotect");
  return buffer;
}

template <typename Visit>
void for_each_row(const Layout& layout, Visit visit) {
  if (layout.columns == 0) return;
  for (int64_t item = 0; item < layout.items; ++item) {
    for (int64_t row = 0; row < layout.rows; ++row) visit(layout.offset(item, row, 0));
  }
}

}  // namespace

absl::StatusOr<Region> Region::create(const Engine& engine, bool host_memory, const Request& request) {
  Region region;
  region.engine_ = &engine;
  region.element_bytes_ = request.element_bytes;
  const size_t margin = request.margins && !host_memory ? kMargin : 0;
  region.start_ = margin + (request.placement == Placement::kOffset ? request.element_bytes : 0);
  size_t bytes = std::max<size_t>(region.start_ + request.bytes + margin, 1);
  if (host_memory) {
    bytes = round_up(static_cast<int64_t>(bytes), sysconf(_SC_PAGESIZE));
    if (request.placement == Placement::kFlushEnd) region.start_ = bytes - request.bytes;
  }
  GD_ASSIGN_OR_RETURN(region.memory_, host_memory ? map_between_guards(bytes) : engine.allocate(bytes));
  region.image_.assign(bytes, request.filler);
  return region;
}

void Region::draw(const Input& input) {
  const std::span<const std::byte> block = input.block();
  for_each_row(input.layout(), [&](int64_t offset) {
    const size_t end = (offset + input.layout().columns) * element_bytes_;
    for (size_t at = offset * element_bytes_; at < end;) {
      const size_t length = std::min(end - at, block.size() - at % block.size());
      std::memcpy(&image_[start_ + at], &block[at % block.size()], length);
      at += length;
    }
  });
}

absl::Status Region::reset() const { return engine_->copy(memory_.get(), image_.data(), image_.size()); }

absl::StatusOr<std::vector<std::byte>> Region::read() const {
  std::vector<std::byte> contents(image_.size());
  GD_RETURN_IF_ERROR(engine_->copy(contents.data(), memory_.get(), contents.size()));
  return contents;
}

absl::Status Region::check_untouched(std::vector<std::byte> contents, const Layout& written) const {
  for_each_row(written, [&](int64_t offset) {
    const size_t at = start_ + offset * element_bytes_;
    std::memcpy(&contents[at], &image_[at], written.columns * element_bytes_);
  });
  if (std::memcmp(contents.data(), image_.data(), image_.size()) == 0) return absl::OkStatus();
  const int64_t at = std::mismatch(contents.begin(), contents.end(), image_.begin()).first - contents.begin();
  return absl::DataLossError(absl::StrCat("a stray write at byte ", at - static_cast<int64_t>(start_)));
}

}  // namespace gd::testing
