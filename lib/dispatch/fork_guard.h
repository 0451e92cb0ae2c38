// Keeps a fork from copying one of the runtime's locks, or SQLite's, while another thread holds it.
#pragma once

namespace gd {

// A fork waits until no thread holds one. Guards nest, and must be taken before any other lock.
class ForkGuard {
 public:
  // One that is not `wanted` does nothing.
  explicit ForkGuard(bool wanted = true);
  ForkGuard(const ForkGuard&) = delete;
  ~ForkGuard();

 private:
  const bool outermost_;
};

}  // namespace gd
