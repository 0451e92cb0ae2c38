// Draws a Chart with Cairo: the module that save_chart loads.
#include <cairo-svg.h>
#include <cairo.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <memory>
#include <numbers>

#include "report/chart.h"

namespace gd {
namespace {

// In points. A PNG has kPixelsPerPoint pixels for each.
constexpr double kWidth = 720;
constexpr double kPlotLeft = 66;
constexpr double kPlotRight = kWidth - 20;
constexpr double kPlotTop = 62;
constexpr double kPlotBottom = 400;
constexpr double kLegendTop = kPlotBottom + 62;
constexpr double kLegendRow = 18;
constexpr double kPixelsPerPoint = 2;

using Colour = uint32_t;
constexpr Colour kInk = 0x1f2328;
constexpr Colour kFaint = 0x656d76;
constexpr Colour kGrid = 0xdde1e6;
// Okabe and Ito's, which stay apart for the colour-blind. Further series differ in their dashes.
constexpr std::array<Colour, 7> kPalette = {0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7,
                                            0xe69f00, 0x56b4e9, 0x000000};

struct Box {
  double left, top, right, bottom;

  bool meets(const Box& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
};

// 1, 2 or 5 times a power of ten, such that about six steps cover the range.
double round_step(double range) {
  const double unit = std::pow(10, std::floor(std::log10(range / 7)));
  for (const double factor : {1, 2, 5}) {
    if (factor * unit * 7 >= range) return factor * unit;
  }
  return 10 * unit;
}

size_t legend_columns(const Chart& chart) {
  constexpr double kLetterWidth = 7;
  size_t longest = 0;
  for (const Chart::Series& series : chart.series) longest = std::max(longest, series.name.size());
  return std::max(1.0, (kPlotRight - kPlotLeft) / (longest * kLetterWidth + 56));
}

double height_of(const Chart& chart) {
  return kLegendTop + kLegendRow * std::ceil(1.0 * chart.series.size() / legend_columns(chart));
}

class Painter {
 public:
  Painter(cairo_t* cairo, const Chart& chart) : cairo_(cairo), chart_(chart) {
    for (const Chart::Series& series : chart.series) {
      for (const Chart::Point& point : series.points) top_ = std::max(top_, point.high);
    }
    top_ *= 1.08;  // room for the highest label
  }

  void paint() {
    use(0xffffff);
    cairo_paint(cairo_);
    text(chart_.title, kPlotLeft, 22, 0, 15, kInk, CAIRO_FONT_WEIGHT_BOLD);
    text(chart_.subtitle, kPlotLeft, 43, 0, 11, kFaint);
    paint_axes();
    for (size_t i = 0; i < chart_.series.size(); ++i) paint_series(i);
    for (size_t tick = 0; tick < chart_.ticks.size(); ++tick) label_points(tick);
  }

 private:
  double x_of(size_t tick) const {
    constexpr double kInset = 44;
    return std::lerp(kPlotLeft + kInset, kPlotRight - kInset, chart_.ticks[tick].position);
  }
  double y_of(double value) const { return std::lerp(kPlotBottom, kPlotTop, std::max(value, 0.0) / top_); }

  void use(Colour colour) {
    cairo_set_source_rgb(cairo_, (colour >> 16) / 255.0, (colour >> 8 & 255) / 255.0, (colour & 255) / 255.0);
  }

  void line(double x0, double y0, double x1, double y1) {
    cairo_move_to(cairo_, x0, y0);
    cairo_line_to(cairo_, x1, y1);
    cairo_stroke(cairo_);
  }

  // Selects the font, and gives the box of a text whose middle is at y, with `anchor` of its width before x.
  Box measure(const std::string& words, double x, double y, double anchor, double size,
              cairo_font_weight_t weight = CAIRO_FONT_WEIGHT_NORMAL) {
    cairo_select_font_face(cairo_, "sans-serif", CAIRO_FONT_SLANT_NORMAL, weight);
    cairo_set_font_size(cairo_, size);
    cairo_text_extents_t extents{};
    cairo_text_extents(cairo_, words.c_str(), &extents);
    const double left = x - anchor * extents.x_advance;
    return {left, y - size / 2, left + extents.x_advance, y + size / 2};
  }

  void text(const std::string& words, double x, double y, double anchor, double size, Colour colour,
            cairo_font_weight_t weight = CAIRO_FONT_WEIGHT_NORMAL) {
    const Box box = measure(words, x, y, anchor, size, weight);
    if (box.right > kWidth)
      cairo_set_font_size(cairo_, size * (kWidth - 8 - box.left) / (box.right - box.left));
    use(colour);
    cairo_move_to(cairo_, box.left, y + 0.36 * size);
    cairo_show_text(cairo_, words.c_str());
    cairo_new_path(cairo_);
  }

  // Writes a centred label unless it would cover a marker or another label.
  bool place(const std::string& words, double x, double y, double size, Colour colour) {
    Box box = measure(words, x, y, 0.5, size);
    box.left -= 2;
    box.right += 2;
    if (std::ranges::any_of(taken_, [&](const Box& other) { return box.meets(other); })) return false;
    taken_.push_back(box);
    text(words, x, y, 0.5, size, colour);
    return true;
  }

  void paint_axes() {
    cairo_set_line_width(cairo_, 0.75);
    const double step = round_step(top_);
    for (int i = 0; i * step <= top_; ++i) {
      const double y = y_of(i * step);
      use(i == 0 ? kFaint : kGrid);
      line(kPlotLeft, y, kPlotRight, y);
      std::array<char, 32> figure{};
      std::snprintf(figure.data(), figure.size(), "%g", i * step);
      text(figure.data(), kPlotLeft - 7, y, 1, 11, kFaint);
    }
    for (size_t tick = 0; tick < chart_.ticks.size(); ++tick) {
      use(kFaint);
      line(x_of(tick), kPlotBottom, x_of(tick), kPlotBottom + 4);
      place(chart_.ticks[tick].label, x_of(tick), kPlotBottom + 14, 11, kInk);
    }
    text(chart_.x_label, (kPlotLeft + kPlotRight) / 2, kPlotBottom + 35, 0.5, 12, kInk);
    cairo_save(cairo_);
    cairo_rotate(cairo_, -std::numbers::pi / 2);
    text(chart_.y_label, -(kPlotTop + kPlotBottom) / 2, 14, 0.5, 12, kInk);
    cairo_restore(cairo_);
  }

  void marker(double x, double y) {
    constexpr double kRadius = 3;
    cairo_arc(cairo_, x, y, kRadius, 0, 2 * std::numbers::pi);
    cairo_fill(cairo_);
    taken_.push_back({x - kRadius, y - kRadius, x + kRadius, y + kRadius});
  }

  void paint_series(size_t index) {
    const Chart::Series& series = chart_.series[index];
    const size_t columns = legend_columns(chart_);
    const size_t row = index / columns;
    const double key_x = kPlotLeft + (kPlotRight - kPlotLeft) * (index % columns) / columns;
    const double key_y = kLegendTop + kLegendRow * row;
    text(series.name, key_x + 32, key_y, 0, 11, kInk);

    use(kPalette[index % kPalette.size()]);
    const size_t lap = index / kPalette.size();
    const std::array<double, 2> dashes = {8.0 / (lap + 1), 3};
    cairo_set_dash(cairo_, dashes.data(), lap == 0 ? 0 : 2, 0);
    cairo_set_line_width(cairo_, 1.75);
    line(key_x, key_y, key_x + 26, key_y);
    for (const Chart::Point& point : series.points)
      cairo_line_to(cairo_, x_of(point.tick), y_of(point.value));
    cairo_stroke(cairo_);

    cairo_set_dash(cairo_, nullptr, 0, 0);
    cairo_set_line_width(cairo_, 1);
    marker(key_x + 13, key_y);
    for (const Chart::Point& point : series.points) {
      const double x = x_of(point.tick);
      marker(x, y_of(point.value));
      if (point.low == point.high) continue;
      line(x, y_of(point.low), x, y_of(point.high));
      for (const double end : {point.low, point.high}) line(x - 5, y_of(end), x + 5, y_of(end));
    }
  }

  // From the top down, each label takes the nearest free place, so that they keep their points' order.
  void label_points(size_t tick) {
    std::vector<std::pair<const Chart::Point*, Colour>> points;
    for (size_t i = 0; i < chart_.series.size(); ++i) {
      for (const Chart::Point& point : chart_.series[i].points) {
        if (point.tick == tick) points.emplace_back(&point, kPalette[i % kPalette.size()]);
      }
    }
    std::ranges::sort(points, [](const auto& a, const auto& b) { return a.first->value > b.first->value; });
    for (const auto& [point, colour] : points) {
      const double above = y_of(point->high) - 10;
      const double below = y_of(point->low) + 10;
      for (const double y : {above, below, below + 12, above - 12, below + 24, above - 24}) {
        if (y < kPlotBottom - 5 && place(point->label, x_of(tick), y, 10, colour)) break;
      }
    }
  }

  cairo_t* cairo_;
  const Chart& chart_;
  double top_ = 1e-12;  // the value at the top of the plot; the bottom is 0
  std::vector<Box> taken_;
};

cairo_status_t append(void* image, const unsigned char* bytes, unsigned size) {
  static_cast<std::string*>(image)->append(reinterpret_cast<const char*>(bytes), size);
  return CAIRO_STATUS_SUCCESS;
}

}  // namespace

extern "C" __attribute__((visibility("default"))) const char* gemmdb_draw_chart(const Chart& chart,
                                                                                ImageFormat format,
                                                                                std::string& image) {
  const bool png = format == ImageFormat::kPng;
  const double height = height_of(chart);
  const std::unique_ptr<cairo_surface_t, decltype(&cairo_surface_destroy)> surface(
      png ? cairo_image_surface_create(CAIRO_FORMAT_RGB24, kWidth * kPixelsPerPoint, height * kPixelsPerPoint)
          : cairo_svg_surface_create_for_stream(append, &image, kWidth, height),
      cairo_surface_destroy);
  const std::unique_ptr<cairo_t, decltype(&cairo_destroy)> cairo(cairo_create(surface.get()), cairo_destroy);
  if (png) cairo_scale(cairo.get(), kPixelsPerPoint, kPixelsPerPoint);
  Painter(cairo.get(), chart).paint();

  cairo_status_t status = cairo_status(cairo.get());
  if (png && status == CAIRO_STATUS_SUCCESS)
    status = cairo_surface_write_to_png_stream(surface.get(), append, &image);
  cairo_surface_finish(surface.get());  // this writes the SVG
  return status == CAIRO_STATUS_SUCCESS ? nullptr : cairo_status_to_string(status);
}

}  // namespace gd
