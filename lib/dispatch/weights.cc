#include "dispatch/weights.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "core/hash.h"
#include "core/status.h"
#include "dispatch/request.h"

namespace gd {
namespace {

constexpr uint64_t kMagic = 0x3130'4b43'4150'4447;  // "GDPACK01"
// The packed data follows at the alignment that Engine::allocate gives.
constexpr size_t kHeaderBytes = 256;

// Names all that the bytes' layout depends on. Never 0, which means unpacked.
uint64_t packing_of(const Engine& engine, int32_t a_type, const gd_matrix& b) {
  const std::string layout =
      absl::StrCat(engine.packed_layout(), " ", a_type, " ", b.type, " ", b.rows, " ", b.columns);
  return stable_hash(layout) | 1;
}

// The layout does not depend on M, so any will do.
absl::StatusOr<Problem> packing_problem(int32_t a_type, const gd_matrix& b) {
  GD_ASSIGN_OR_RETURN(const DType type, dtype_of(a_type, "A"));
  Problem problem = make_problem(1, b.columns, b.rows, 1, type);
  GD_ASSIGN_OR_RETURN(problem.b_type, dtype_of(b.type, "B"));
  problem.packed = true;
  if (b.rows == 0 || b.columns == 0) return absl::InvalidArgumentError("an empty B cannot be packed");
  GD_RETURN_IF_ERROR(validate(problem));
  return problem;
}

}  // namespace

absl::Status check_packing(const Engine& engine, int32_t a_type, const gd_matrix& b) {
  if (b.packing == packing_of(engine, a_type, b)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "B was packed for another type of A, shape, device, instruction set or release: pack it again");
}

absl::Status Weights::allocate() {
  GD_ASSIGN_OR_RETURN(buffer_, engine_->allocate(header_.bytes));
  data_ = buffer_.get();
  return absl::OkStatus();
}

absl::StatusOr<Weights> Weights::pack(std::shared_ptr<const Engine> engine, const gd_matrix& b,
                                      int32_t a_type) {
  GD_ASSIGN_OR_RETURN(const Storage storage, storage_of(b, "B"));
  if (b.batch != 1 || b.packing != 0)
    return absl::InvalidArgumentError("only a single, unpacked B can be packed");
  GD_ASSIGN_OR_RETURN(Problem problem, packing_problem(a_type, b));
  if (b.data == nullptr || reinterpret_cast<uintptr_t>(b.data) % size_of(storage.type) != 0) {
    return absl::InvalidArgumentError("B is null, or not aligned to its element's size");
  }
  problem.trans_b = storage.transposed;
  Strides strides = dense_strides(problem);
  strides.ldb = storage.ld;

  GD_ASSIGN_OR_RETURN(const size_t bytes, engine->packed_bytes(problem));
  const Header header{kMagic, packing_of(*engine, a_type, b), b.rows, b.columns, a_type, b.type, bytes};
  Weights weights(std::move(engine), header);
  GD_RETURN_IF_ERROR(weights.allocate());
  GD_RETURN_IF_ERROR(weights.engine_->pack(problem, strides, b.data, weights.buffer_.get()));
  return weights;
}

absl::StatusOr<Weights> Weights::map(const std::shared_ptr<const Engine>& engine,
                                     std::span<const std::byte> saved) {
  Header header{};
  if (saved.size() >= kHeaderBytes) std::memcpy(&header, saved.data(), sizeof header);
  if (header.magic != kMagic) return absl::InvalidArgumentError("these bytes are not saved weights");
  Weights weights(engine, header);
  GD_RETURN_IF_ERROR(check_packing(*engine, header.a_type, weights.matrix()));
  GD_ASSIGN_OR_RETURN(const Problem problem, packing_problem(header.a_type, weights.matrix()));
  GD_ASSIGN_OR_RETURN(const size_t bytes, engine->packed_bytes(problem));
  const std::span<const std::byte> data = saved.subspan(kHeaderBytes);
  if (header.bytes != bytes || data.size() < bytes) {
    return absl::InvalidArgumentError(absl::StrCat("the saved weights are cut short or damaged: they have ",
                                                   saved.size(), " bytes, and need ", kHeaderBytes + bytes));
  }

  if (engine->device().backend == "cpu" && reinterpret_cast<uintptr_t>(data.data()) % kHeaderBytes == 0) {
    weights.data_ = data.data();
  } else {
    GD_RETURN_IF_ERROR(weights.allocate());
    GD_RETURN_IF_ERROR(engine->copy(weights.buffer_.get(), data.data(), bytes));
  }
  return weights;
}

gd_matrix Weights::matrix() const {
  gd_matrix matrix = gd_row_major(data_, GD_F32, header_.k, header_.n);
  matrix.type = header_.b_type;
  matrix.packing = header_.packing;
  return matrix;
}

size_t Weights::saved_size() const { return kHeaderBytes + header_.bytes; }

absl::Status Weights::save(std::span<std::byte> saved) const {
  if (saved.size() < saved_size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("saving takes ", saved_size(), " bytes, not ", saved.size()));
  }
  std::fill_n(saved.begin(), kHeaderBytes, std::byte{0});
  std::memcpy(saved.data(), &header_, sizeof header_);
  return engine_->copy(saved.data() + kHeaderBytes, data_, header_.bytes);
}

}  // namespace gd
