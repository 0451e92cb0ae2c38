#pragma once

#include <memory>

#include "core/backend.h"

namespace gd::emulator {

// The CUDA back end without cuBLASLt, on a Hopper card of a few SMs that is emulated on the host.
// PaddedSplitK stands in for PaddedCublasLt: it pads by the same rules.
std::unique_ptr<Engine> make_engine();

}  // namespace gd::emulator
