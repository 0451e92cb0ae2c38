#include "backends/cpu/weights.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "absl/strings/str_cat.h"
#include "backends/cpu/blocking.h"
#include "core/arithmetic.h"

namespace gd::cpu {
namespace {

// Few enough for their write streams to stay in the TLB, and enough to read whole cache lines of B.
constexpr int64_t kPanelsPerTask = 16;

}  // namespace

absl::StatusOr<WeightsLayout> WeightsLayout::of(const Machine& machine, const Problem& p) {
  const auto set = std::ranges::find_if(
      machine.sets, [&](const KernelSet* s) { return s->reads_weights && s->b.type == p.b_type; });
  if (set == machine.sets.end()) {
    return absl::UnimplementedError("the CPU cannot pack weights of type " +
                                    std::string(to_string(p.b_type)));
  }
  const int32_t lanes = (*set)->lanes, depth = (*set)->depth;
  WeightsLayout layout;
  layout.set_ = *set;
  layout.header_ = {"gdcpu-B",
                    kWeightsVersion,
                    static_cast<int32_t>(p.b_type),
                    lanes,
                    depth,
                    p.n,
                    p.k,
                    p.broadcast_b ? 1 : p.batch};
  layout.panels_ = ceil_div(p.n, lanes);
  layout.panel_stride_ = padded_stride(round_up(p.k, depth) * lanes * size_of(p.b_type));
  return layout;
}

void WeightsLayout::pack(const Workers& workers, const Problem& problem, const Strides& strides,
                         const void* b, void* packed) const {
  std::memset(packed, 0, kHeaderBytes);
  std::memcpy(packed, &header_, sizeof header_);
  const Factor source = make_product(problem, strides).b;
  const Packer packer = packer_for(set_->b, source);
  const int64_t used = round_up(header_.k, header_.depth) * header_.lanes * set_->b.element_bytes;
  const int64_t groups = ceil_div(panels_, kPanelsPerTask);
  workers.run(header_.items * groups, /*brief=*/bytes() < (1 << 20), [&](int64_t task) {
    const int64_t item = task / groups, first = task % groups * kPanelsPerTask,
                  column = first * header_.lanes;
    const int64_t panels = std::min(kPanelsPerTask, panels_ - first);
    char* to = static_cast<char*>(packed) + kHeaderBytes + item * item_bytes() + first * panel_stride_;
    packer(static_cast<const char*>(b) + item * source.item_stride + column * source.line_stride,
           stored_stride(source), std::min(panels * header_.lanes, header_.n - column), header_.k, to,
           panel_stride_);
    // No byte is left to chance, so that saved files can be compared.
    for (int64_t i = 0; i < panels; ++i) std::memset(to + i * panel_stride_ + used, 0, panel_stride_ - used);
  });
}

absl::Status WeightsLayout::check(const void* packed) const {
  Header found;
  std::memcpy(&found, packed, sizeof found);
  if (found == header_) return absl::OkStatus();
  if (std::memcmp(found.magic, header_.magic, sizeof found.magic) != 0) {
    return absl::InvalidArgumentError("B is not packed weights of the CPU back end");
  }
  if (found.version != kWeightsVersion) {
    return absl::FailedPreconditionError(absl::StrCat("the weights were packed in format ", found.version,
                                                      ", and this library reads ", kWeightsVersion,
                                                      "; pack them again"));
  }
  if (found.type == header_.type && (found.lanes != header_.lanes || found.depth != header_.depth)) {
    return absl::FailedPreconditionError(
        "the weights were packed for another instruction set; pack them again");
  }
  return absl::InvalidArgumentError(absl::StrCat("the weights were packed for another type or shape (N=",
                                                 found.n, ", K=", found.k, ", batch ", found.items, ")"));
}

}  // namespace gd::cpu
