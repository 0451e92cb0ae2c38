#pragma once

#include <string>

namespace gd {

// A kind of hardware. Host, clock, device index and thread count are left out, so one file serves a fleet.
struct Device {
  std::string backend;   // cpu, opencl or cuda
  std::string name;      // NVIDIA H100 80GB HBM3
  std::string family;    // devices that run the same kernels: avx512, sm_90
  std::string features;  // what else changes its speed: "sms=132 l2=50M"

  friend bool operator==(const Device&, const Device&) = default;
};

}  // namespace gd
