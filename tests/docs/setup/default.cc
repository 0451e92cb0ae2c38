// What the manual's C++ fragments take for granted.
#include <cstdlib>
#include <gemmdispatch/gemmdispatch.hpp>
#include <iostream>

using namespace gemmdispatch;

constexpr int64_t m = 3, n = 5, k = 4;
float x[m * k] = {2}, w[k * n] = {3}, y[m * n];
const auto a = row_major(x, m, k), b = row_major(w, k, n), c = row_major(y, m, n);
const Options options;
constexpr size_t size = 1 << 16;
alignas(256) char bytes[size];

// Each fragment computes y = x w.
#define CHECK_EXAMPLE              \
  if (!status.ok()) return status; \
  if (y[0] != 6) std::abort();     \
  y[0] = 0

Status run() {
  // EXAMPLES
  return Status(GD_OK);
}

int main() {
  const Status status = run();
  std::cerr << status.message();
  return status.ok() ? 0 : 1;
}
