#include "runtime/io/plot/line_plot.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "runtime/io/plot/figure.hpp"

namespace flowrun::plot {
namespace {

constexpr int width = 1024;
constexpr int height = 512;
constexpr int legend_width = 56;
constexpr double line_radius = 0.8;
constexpr double dot_radius = 3;
constexpr std::int64_t max_dotted_rows = 64;
constexpr Colour grid_colour{232, 234, 238};

struct Point {
  double x, y;
};

// One column's anti-aliased strokes, gathered first so that they don't darken where they overlap.
class Trace {
 public:
  void stroke(Point from, Point to, double radius) {
    const double dx = to.x - from.x;
    const double dy = to.y - from.y;
    const double length_squared = std::max(dx * dx + dy * dy, 1e-9);
    const auto [left, right] = pixels_near(from.x, to.x, radius, width);
    const auto [top, bottom] = pixels_near(from.y, to.y, radius, height);
    for (int y = top; y < bottom; ++y) {
      for (int x = left; x < right; ++x) {
        const Point offset{x + 0.5 - from.x, y + 0.5 - from.y};
        const double along = std::clamp((offset.x * dx + offset.y * dy) / length_squared, 0.0, 1.0);
        const Point away{offset.x - along * dx, offset.y - along * dy};
        const float cover = radius + 0.5 - std::sqrt(away.x * away.x + away.y * away.y);
        coverage_[y * width + x] = std::clamp(cover, coverage_[y * width + x], 1.0F);
      }
    }
  }

  void paint(Figure& figure, Colour colour, double opacity) const {
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        const float cover = coverage_[y * width + x];
        if (cover == 0) continue;
        figure.canvas.paint(figure.area.left + x, figure.area.top + y, colour, opacity * cover);
      }
    }
  }

 private:
  static std::pair<int, int> pixels_near(double a, double b, double radius, int size) {
    return {std::max(0, static_cast<int>(std::min(a, b) - radius)),
            std::min(size, static_cast<int>(std::max(a, b) + radius) + 1)};
  }

  std::vector<float> coverage_ = std::vector<float>(width * height);
};

Interval extent(const Envelope& envelope) {
  Interval all;
  for (std::int64_t bin = 0; bin < envelope.bins(); ++bin) {
    for (std::int64_t column = 0; column < envelope.columns(); ++column) {
      all.include(envelope.at(bin, column));
    }
  }
  return all;
}

Trace trace_column(const Envelope& envelope, std::int64_t column, Interval range) {
  const auto point = [&](std::int64_t bin, double value) {
    const std::int64_t first = bin * envelope.rows_per_bin();
    const std::int64_t last = std::min(first + envelope.rows_per_bin(), envelope.rows()) - 1;
    return Point{width * index_range(envelope.rows()).fraction((first + last) / 2.0),
                 height * (1 - range.fraction(value))};
  };
  Trace trace;
  const double radius = envelope.rows() <= max_dotted_rows ? dot_radius : line_radius;
  Interval previous;
  for (std::int64_t bin = 0; bin < envelope.bins(); ++bin) {
    const Interval current = envelope.at(bin, column);
    if (!current.empty()) {
      trace.stroke(point(bin, current.low), point(bin, current.high), radius);
      if (!previous.empty()) {
        const double from = std::clamp(current.low, previous.low, previous.high);
        const double to = std::clamp(from, current.low, current.high);
        trace.stroke(point(bin - 1, from), point(bin, to), line_radius);
      }
    }
    previous = current;
  }
  return trace;
}

void draw_grid(Figure& figure, const Figure::Layout& layout) {
  const Rect area = figure.area;
  for (const Tick& tick : layout.x_ticks) {
    figure.canvas.fill({area.left + pixel_of(tick, width), area.top, 1, height}, grid_colour);
  }
  for (const Tick& tick : layout.y_ticks) {
    figure.canvas.fill({area.left, area.top + pixel_of(tick, height), width, 1}, grid_colour);
  }
}

void draw_legend(Figure& figure, std::int64_t columns) {
  const int left = figure.area.right() + 16;
  for (int column = 0; column < columns; ++column) {
    const int top = figure.area.top + 24 * column;
    figure.canvas.fill({left, top + 5, 20, 4}, series_colour(column));
    figure.canvas.write(left + 28, top, std::to_string(column), label_colour);
  }
}

}  // namespace

Canvas draw(const Envelope& envelope, const Labels& labels) {
  const Interval data = extent(envelope);
  const Interval range = data.drawable().padded(data.drawable().half_width() / 10);
  const bool several = envelope.columns() > 1;
  const Axis x = axis_along(labels.rows, envelope.rows(), 10, "index");
  const Figure::Layout layout{.width = width,
                              .height = height,
                              .key_width = several ? legend_width : 0,
                              .title = labels.title,
                              .x_name = x.name,
                              .y_name = "",
                              .x_ticks = x.ticks,
                              .y_ticks = data.empty() ? Ticks{} : reversed(value_ticks(range, 9))};
  Figure figure{layout};
  if (data.empty()) {
    figure.explain(envelope.rows() == 0 ? "no data" : "no finite values");
    return std::move(figure.canvas);
  }
  draw_grid(figure, layout);
  for (std::int64_t column = 0; column < envelope.columns(); ++column) {
    // Translucent, since a noisy column would otherwise hide those before it.
    trace_column(envelope, column, range).paint(figure, series_colour(column), several ? 0.75 : 1);
  }
  if (several) draw_legend(figure, envelope.columns());
  return std::move(figure.canvas);
}

}  // namespace flowrun::plot
