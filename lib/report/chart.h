// A line chart as plain data, and how it becomes a picture.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace gd {

struct Chart {
  struct Tick {
    std::string label;
    double position = 0;  // from 0 at the left to 1 at the right
  };
  struct Point {
    size_t tick = 0;
    double value = 0;
    double low = 0;  // the ends of its error bar
    double high = 0;
    std::string label;
  };
  struct Series {
    std::string name;
    std::vector<Point> points;  // from left to right
  };

  std::string title;
  std::string subtitle;
  std::string x_label;
  std::string y_label;
  std::vector<Tick> ticks;
  std::vector<Series> series;
};

enum class ImageFormat : uint8_t { kPng, kSvg };

// By the file's extension.
absl::StatusOr<ImageFormat> image_format(const std::string& path);

absl::Status save_chart(const Chart& chart, const std::string& path);

// Cairo brings a dozen libraries with it, so the drawing is a module that only save_chart loads.
inline constexpr char kPlotModule[] = "libgemmdb_plot.so";
inline constexpr char kPlotEntry[] = "gemmdb_draw_chart";
// Returns null, or what went wrong.
using PlotEntry = const char* (*)(const Chart& chart, ImageFormat format, std::string& image);

}  // namespace gd
