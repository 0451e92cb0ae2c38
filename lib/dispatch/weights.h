// A B that was packed once for one kind of Engine: what a gd_weights holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "core/backend.h"
#include "gemmdispatch/gemmdispatch.h"

namespace gd {

class Weights {
 public:
  static absl::StatusOr<Weights> pack(std::shared_ptr<const Engine> engine, const gd_matrix& b,
                                      int32_t a_type);
  // Takes what `save` wrote. On the CPU, aligned bytes are used in place.
  static absl::StatusOr<Weights> map(const std::shared_ptr<const Engine>& engine,
                                     std::span<const std::byte> saved);

  gd_matrix matrix() const;
  size_t saved_size() const;
  absl::Status save(std::span<std::byte> saved) const;

 private:
  // The start of the saved form, as it is in memory: packed weights do not move between kinds of machine.
  struct Header {
    uint64_t magic;
    uint64_t packing;  // gd_matrix::packing
    int64_t k;
    int64_t n;
    int32_t a_type;
    int32_t b_type;
    uint64_t bytes;  // of the packed data
  };

  Weights(std::shared_ptr<const Engine> engine, const Header& header)
      : engine_(std::move(engine)), header_(header) {}

  absl::Status allocate();

  std::shared_ptr<const Engine> engine_;  // before the buffer, so that it outlives it
  Header header_;
  Buffer buffer_;  // null if the data is the caller's
  const void* data_ = nullptr;
};

// Refuses a packed view unless its bytes have the layout that this engine reads for this type of A.
absl::Status check_packing(const Engine& engine, int32_t a_type, const gd_matrix& b);

}  // namespace gd
