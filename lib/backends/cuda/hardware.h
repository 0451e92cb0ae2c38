// The figures of a card that plans and the cost model depend on.
#pragma once

#include <cstdint>

namespace gd::cuda {

// The defaults are an H100 SXM's, the card that the cost model was fitted on.
struct Hardware {
  int major = 9;
  int minor = 0;
  int sms = 132;
  int threads_per_sm = 2048;
  int shared_per_sm = 233472;
  int shared_per_block = 232448;
  int64_t l2_bytes = 50 << 20;
  double cycles_per_us = 1980;
  double peak_bytes_per_us = 3.35e6;

  // Streaming kernels reach about nine tenths of the peak.
  double memory_us(double bytes) const { return bytes / (0.9 * peak_bytes_per_us); }
  double cycles_us(double cycles) const { return cycles / cycles_per_us; }
};

struct BlockNeeds {
  int threads = 0;
  int registers = 0;  // of each thread
  int shared_bytes = 0;
};

// How many such blocks an SM holds at once; 0 if none fits.
int blocks_per_sm(const Hardware& hardware, const BlockNeeds& needs);

// The share of an SM's warps that they fill.
double occupancy(const Hardware& hardware, const BlockNeeds& needs);

}  // namespace gd::cuda
