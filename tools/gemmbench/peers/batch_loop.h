// A batch for a library that multiplies one matrix at a time.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <thread>
#include <vector>

#include "../function_plan.h"
#include "peer.h"

namespace gd {

// Its threads never sleep, which no OpenMP loop could beat. The whole process is stopped between readings.
class SpinningTeam {
 public:
  SpinningTeam(int size, std::function<void(int member)> work) : work_(std::move(work)) {
    for (int member = 1; member < size; ++member) {
      threads_.emplace_back([this, member](const std::stop_token& stop) {
        for (int64_t done = 0; !stop.stop_requested();) {
          if (started_.load(std::memory_order_acquire) == done) continue;
          work_(member);
          ++done;
          busy_.fetch_sub(1, std::memory_order_release);
        }
      });
    }
  }

  void run() {
    busy_.store(threads_.size(), std::memory_order_relaxed);
    started_.fetch_add(1, std::memory_order_release);
    work_(0);
    while (busy_.load(std::memory_order_acquire) != 0) {
    }
  }

 private:
  std::function<void(int)> work_;
  std::atomic<int64_t> started_ = 0;
  std::atomic<size_t> busy_ = 0;
  std::vector<std::jthread> threads_;
};

// `begin(operands)` runs once a call in each thread, and gives the function that takes one item's A, B and C.
template <typename Begin>
std::unique_ptr<Plan> batch_loop(const PeerCall& call, Begin begin) {
  const Problem& problem = call.problem;
  const auto run_items = [begin, a_step = call.strides.batch_a * size_of(problem.a_type),
                          b_step = call.strides.batch_b * size_of(problem.b_type),
                          c_step = call.strides.batch_c * size_of(problem.out_type)](
                             const Operands& operands, int64_t first, int64_t end) {
    const auto multiply = begin(operands);
    for (int64_t i = first; i < end; ++i) {
      multiply(static_cast<const std::byte*>(operands.a) + i * a_step,
               static_cast<const std::byte*>(operands.b) + i * b_step,
               static_cast<std::byte*>(operands.c) + i * c_step);
    }
  };
  const int64_t batch = problem.batch;
  const int members = static_cast<int>(std::min<int64_t>(call.loop_threads, batch));
  if (members == 1) {
    return function_plan([=](const Operands& operands) {
      run_items(operands, 0, batch);
      return absl::OkStatus();
    });
  }
  const auto current = std::make_shared<Operands>();
  auto team = std::make_unique<SpinningTeam>(members, [=](int member) {
    run_items(*current, batch * member / members, batch * (member + 1) / members);
  });
  return function_plan([current, team = std::move(team)](const Operands& operands) {
    *current = operands;
    team->run();
    return absl::OkStatus();
  });
}

}  // namespace gd
