#include "backends/cuda/driver/card.h"

#include <cstdlib>
#include <string_view>

#include "backends/cuda/driver/capture.h"
#include "backends/cuda/driver/errors.h"

namespace gd::cuda {
namespace {

// The pool keeps this much between calls: the largest workspace of a plan, with room to spare.
constexpr uint64_t kPoolBytesKept = 320 << 20;

absl::StatusOr<cudaDeviceProp> properties(int index) {
  GD_ASSIGN_OR_RETURN(const int count, count_cards());
  if (index < 0 || index >= count) {
    return absl::NotFoundError(
        absl::StrCat("there is no cuda:", index, "; this host has ", count, " CUDA card(s)"));
  }
  cudaDeviceProp result;
  GD_RETURN_IF_ERROR(to_status(cudaGetDeviceProperties(&result, index), "reading the card's properties"));
  return result;
}

Hardware read_hardware(int index, const cudaDeviceProp& card) {
  int kilohertz = 0, memory_kilohertz = 0;
  cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, index);
  cudaDeviceGetAttribute(&memory_kilohertz, cudaDevAttrMemoryClockRate, index);
  Hardware hardware{.major = card.major,
                    .minor = card.minor,
                    .sms = card.multiProcessorCount,
                    .threads_per_sm = card.maxThreadsPerMultiProcessor,
                    .shared_per_sm = static_cast<int>(card.sharedMemPerMultiprocessor),
                    .shared_per_block = static_cast<int>(card.sharedMemPerBlockOptin),
                    .l2_bytes = card.l2CacheSize};
  if (kilohertz > 0) hardware.cycles_per_us = kilohertz / 1e3;
  // Two transfers a cycle.
  if (memory_kilohertz > 0) hardware.peak_bytes_per_us = 2 * memory_kilohertz / 1e3 * card.memoryBusWidth / 8;
  return hardware;
}

template <class Function>
absl::Status look_up(const char* name, Function& function) {
  void* address = nullptr;
  GD_RETURN_IF_ERROR(
      to_status(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault), name));
  function = reinterpret_cast<Function>(address);
  return address != nullptr ? absl::OkStatus()
                            : absl::UnavailableError(absl::StrCat("the driver lacks ", name));
}

}  // namespace

absl::StatusOr<int> count_cards() {
  int count = 0, driver = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaSuccess && count > 0) return count;
  cudaDriverGetVersion(&driver);
  if (driver == 0 || error == cudaErrorStubLibrary)
    return absl::UnavailableError("no NVIDIA driver is installed");
  if (error == cudaErrorInsufficientDriver) {
    return absl::UnavailableError(absl::StrCat("the NVIDIA driver supports CUDA ", driver / 1000, ".",
                                               driver % 1000 / 10, ", and this build needs ",
                                               CUDART_VERSION / 1000));
  }
  if (error == cudaSuccess || error == cudaErrorNoDevice) {
    return absl::UnavailableError("the NVIDIA driver is installed, but no card is visible");
  }
  return absl::UnavailableError(absl::StrCat("the NVIDIA driver did not start: ", cudaGetErrorString(error)));
}

absl::StatusOr<Device> describe_card(int index) {
  GD_ASSIGN_OR_RETURN(const cudaDeviceProp card, properties(index));
  return Device{"cuda", card.name, absl::StrCat("sm_", card.major, card.minor),
                absl::StrCat("sms=", card.multiProcessorCount, " l2=", card.l2CacheSize >> 20, "M")};
}

absl::StatusOr<std::shared_ptr<Card>> Card::open(int index) {
  GD_ASSIGN_OR_RETURN(const cudaDeviceProp found, properties(index));
  if (found.major < 8) {
    return absl::UnavailableError(
        absl::StrCat("the ", found.name, " is older than Ampere, the first card supported"));
  }
  std::shared_ptr<Card> card(new Card(read_hardware(index, found)));
  card->memory_bytes_ = found.totalGlobalMem;
  const char* overlap = std::getenv("GEMMDISPATCH_CUDA_OVERLAP");
  card->may_overlap_ = overlap == nullptr || std::string_view(overlap) != "0";
  GD_RETURN_IF_ERROR(card->connect(index));
  return card;
}

absl::Status Card::connect(int index) {
  const RelaxedCapture relaxed;
  GD_RETURN_IF_ERROR(look_up("cuDevicePrimaryCtxRetain", driver_.retain_context));
  GD_RETURN_IF_ERROR(look_up("cuCtxGetCurrent", driver_.current_context));
  GD_RETURN_IF_ERROR(look_up("cuCtxPushCurrent", driver_.push_context));
  GD_RETURN_IF_ERROR(look_up("cuCtxPopCurrent", driver_.pop_context));
  GD_RETURN_IF_ERROR(look_up("cuTensorMapEncodeTiled", driver_.encode_tensor));
  // Never released: as with the runtime API's own reference, the caller's memory lives in this context.
  if (const CUresult result = driver_.retain_context(&context_, index); result != CUDA_SUCCESS) {
    return to_status(static_cast<cudaError_t>(result), "opening the card");
  }
  const Scope scope(*this);
  // A pool of our own, so that the default one's settings stay the application's.
  const cudaMemPoolProps pool{.allocType = cudaMemAllocationTypePinned,
                              .location = {cudaMemLocationTypeDevice, index}};
  GD_RETURN_IF_ERROR(to_status(cudaMemPoolCreate(&pool_, &pool), "making a memory pool"));
  uint64_t kept = kPoolBytesKept;
  return to_status(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept),
                   "making a memory pool");
}

Card::~Card() {
  if (pool_ == nullptr) return;
  const Scope scope(*this);
  const RelaxedCapture relaxed;
  cudaMemPoolDestroy(pool_);
}

// Unlike cudaSetDevice, this leaves no trace on the thread and makes no context on another card.
bool Card::enter() const {
  CUcontext current = nullptr;
  driver_.current_context(&current);
  return current != context_ && driver_.push_context(context_) == CUDA_SUCCESS;
}

void Card::leave() const {
  CUcontext popped = nullptr;
  driver_.pop_context(&popped);
}

absl::StatusOr<bool> Card::load(const void* entry) const {
  const RelaxedCapture relaxed;
  cudaFuncAttributes attributes;
  const cudaError_t error = cudaFuncGetAttributes(&attributes, entry);
  if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction) {
    return absl::InvalidArgumentError(
        "this build has no kernels for the card; see GEMMDISPATCH_CUDA_ARCHITECTURES");
  }
  GD_RETURN_IF_ERROR(to_status(error, "loading a kernel"));
  GD_RETURN_IF_ERROR(to_status(
      cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize, hardware().shared_per_block),
      "loading a kernel"));
  // Code compiled for an older card does not wait for the previous kernel, whatever card it runs on.
  return may_overlap_ && attributes.ptxVersion >= 90;
}

absl::Status Card::launch(const void* entry, const Grid& grid, bool overlaps, const void* arguments,
                          void* stream) const {
  cudaLaunchAttribute attributes[2];
  cudaLaunchConfig_t config{.gridDim = dim3(grid.blocks),
                            .blockDim = dim3(grid.threads),
                            .dynamicSmemBytes = static_cast<size_t>(grid.shared_bytes),
                            .stream = static_cast<cudaStream_t>(stream),
                            .attrs = attributes};
  if (overlaps) {
    attributes[config.numAttrs++] = {.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                     .val = {.programmaticStreamSerializationAllowed = 1}};
  }
  if (grid.cluster > 1) {
    attributes[config.numAttrs++] = {.id = cudaLaunchAttributeClusterDimension,
                                     .val = {.clusterDim = {static_cast<unsigned>(grid.cluster), 1, 1}}};
  }
  void* parameters[] = {const_cast<void*>(arguments)};
  return to_status(cudaLaunchKernelExC(&config, entry, parameters), "launching a kernel");
}

absl::Status Card::describe(const Tensor& tensor, CUtensorMap& map) const {
  const uint32_t box[3] = {kWarpgroupStep, tensor.box_rows, 1};
  const uint32_t every_element[3] = {1, 1, 1};
  const CUresult result = driver_.encode_tensor(
      &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 3, const_cast<void*>(tensor.data), tensor.sizes.data(),
      tensor.pitches.data(), box, every_element, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return to_status(static_cast<cudaError_t>(result), "describing an operand");
}

absl::StatusOr<void*> Card::borrow(size_t bytes, void* stream) const {
  const RelaxedCapture relaxed;  // another stream may be capturing
  void* memory = nullptr;
  GD_RETURN_IF_ERROR(
      to_status(cudaMallocFromPoolAsync(&memory, bytes, pool_, static_cast<cudaStream_t>(stream)),
                "allocating a workspace"));
  return memory;
}

absl::Status Card::give_back(void* memory, void* stream) const {
  const RelaxedCapture relaxed;
  return to_status(cudaFreeAsync(memory, static_cast<cudaStream_t>(stream)), "freeing a workspace");
}

}  // namespace gd::cuda
