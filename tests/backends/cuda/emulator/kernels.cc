// The kernels' own sources, compiled for the host against this folder's instructions.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "backends/cuda/kernels/dot.cu"
#include "backends/cuda/kernels/finish.cu"
#include "backends/cuda/kernels/repack.cu"
#include "backends/cuda/kernels/split_k.cu"
#include "backends/cuda/kernels/staged.cu"
#include "backends/cuda/kernels/warpgroup.cu"
// NOLINTEND(bugprone-suspicious-include)
