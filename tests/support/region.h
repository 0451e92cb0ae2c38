// Unforgiving memory for one operand.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "support/cases.h"
#include "tune/inputs.h"

namespace gd::testing {

// In host memory it lies between unmapped pages. On a device its operand ends where the allocation does,
// which a memory checker can watch, unless it asks for margins. The host keeps an image of its first
// contents.
class Region {
 public:
  struct Request {
    size_t bytes = 0;
    int element_bytes = 1;
    Placement placement = Placement::kAligned;
    std::byte filler = kPoison;
    bool margins = false;  // for outputs: filler on both sides, where no page guards them
  };

  static absl::StatusOr<Region> create(const Engine& engine, bool host_memory, const Request& request);

  std::byte* operand() const { return static_cast<std::byte*>(memory_.get()) + start_; }

  // Puts the input's elements in the image, and leaves the filler in the gaps between them.
  void draw(const Input& input);
  // Makes the memory equal to the image.
  absl::Status reset() const;

  // A copy of the whole region as it is now, in which the operand starts at `start()`.
  absl::StatusOr<std::vector<std::byte>> read() const;
  size_t start() const { return start_; }
  // Fails if `contents` differs from the image anywhere but in the layout's elements.
  absl::Status check_untouched(std::vector<std::byte> contents, const Layout& written) const;

 private:
  const Engine* engine_ = nullptr;
  Buffer memory_;
  size_t start_ = 0;
  int element_bytes_ = 1;
  std::vector<std::byte> image_;
};

}  // namespace gd::testing
