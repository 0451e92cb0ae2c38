// Chooses for a problem that nobody tuned, from what tuning gained on similar ones.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/backend.h"
#include "dispatch/neighbours.h"

namespace gd {

// A config that a neighbour's winner suggests.
struct Suggestion {
  const Winner* winner;
  Config config;
  absl::Status fit;  // why it cannot run this call
  double gain = 0;   // the log of its expected speed over the default's, less a margin for the risk
};

struct Prediction {
  std::vector<Suggestion> suggestions;   // the nearest neighbour's first
  const Winner* confirmation = nullptr;  // the nearest neighbour that the default won, or would have
};

// Many threads may predict at once.
class Predictor {
 public:
  // The engine and the landmarks' rows must outlive this.
  Predictor(const Engine& engine, std::vector<Landmark> landmarks);
  ~Predictor();

  // `untuned` is the problem's default config. Rows whose problem has the text `left_out` are ignored.
  Prediction predict(const Problem& problem, const Strides& strides, const Config& untuned,
                     std::string_view left_out) const;

 private:
  struct Lesson;
  struct Slot {
    std::once_flag once;
    std::unique_ptr<const Lesson> lesson;
  };

  // Worked out on first use, since it takes as long as choosing does. Null if the row cannot be used.
  const Lesson* lesson(size_t landmark) const;

  const Engine& engine_;
  const std::vector<Landmark> landmarks_;
  const NeighbourIndex index_;
  mutable std::vector<Slot> slots_;
};

}  // namespace gd
