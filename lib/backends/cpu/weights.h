// Packed weights: a header, then each item's B as panels one vector wide, in its own type. Tiles of any width
// and blocks of any depth read the same bytes.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "backends/cpu/machine.h"
#include "backends/cpu/workers.h"
#include "core/problem.h"

namespace gd::cpu {

// Raise it when the same header would stand for other bytes.
inline constexpr int32_t kWeightsVersion = 1;

class WeightsLayout {
 public:
  static constexpr int64_t kHeaderBytes = 64;

  // For the problem's type of B, N, K and number of distinct items.
  static absl::StatusOr<WeightsLayout> of(const Machine& machine, const Problem& problem);

  int64_t bytes() const { return kHeaderBytes + header_.items * item_bytes(); }
  int64_t panel_stride() const { return panel_stride_; }
  int64_t item_stride() const { return header_.items > 1 ? item_bytes() : 0; }

  void pack(const Workers& workers, const Problem& problem, const Strides& strides, const void* b,
            void* packed) const;
  // Refuses bytes that were not packed with this layout.
  absl::Status check(const void* packed) const;

 private:
  struct Header {
    char magic[8];
    int32_t version;
    int32_t type;
    int32_t lanes, depth;
    int64_t n, k, items;

    bool operator==(const Header&) const = default;
  };

  int64_t item_bytes() const { return panels_ * panel_stride_; }

  const KernelSet* set_ = nullptr;
  Header header_{};
  int64_t panels_ = 0, panel_stride_ = 0;
};

}  // namespace gd::cpu
