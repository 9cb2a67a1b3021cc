#include "runtime/io/plot/image_plot.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "runtime/base/parallel.hpp"
#include "runtime/io/plot/figure.hpp"

namespace flowrun::plot {
namespace {

constexpr int bar_gap = 20;
constexpr int bar_width = 20;
constexpr Colour missing_colour{214, 214, 214};

struct Size {
  int width, height;
};

// A roughly square table keeps its proportions; any other is stretched. No cell is dropped.
Size area_size(const MeanGrid& grid) {
  const double rows = grid.rows();
  const double columns = grid.columns();
  if (rows > 2 * columns || columns > 2 * rows) {
    return {MeanGrid::max_side, static_cast<int>(std::max<std::int64_t>(grid.bands(), 512))};
  }
  const double fit = 800 / std::max(rows, columns);
  const double zoom =
      std::max({fit > 1 ? std::floor(fit) : fit, grid.cells() / columns, grid.bands() / rows});
  return {static_cast<int>(std::round(columns * zoom)), static_cast<int>(std::round(rows * zoom))};
}

struct ColourScale {
  Interval limits;  // Of the values, or of their logarithms.
  bool logarithmic = false;

  Colour colour(double value) const {
    if (std::isnan(value)) return missing_colour;
    if (logarithmic) value = std::log10(std::max(value, 0.0));
    return map_colour(limits.drawable().fraction(value));
  }

  Ticks ticks() const {
    return logarithmic ? decade_ticks(limits, 9) : value_ticks(limits.drawable(), 9);
  }
};

// Leaves out the highest and lowest 0.5% of a sample of the cells, so that a few outliers don't
// flatten the rest, unless nothing else varies. Positive data whose peaks dwarf its median, as a
// power spectrum's do, gets a logarithmic scale.
ColourScale colour_scale(const MeanGrid& grid) {
  // Seven is unlikely to divide the period of a pattern in the data.
  const std::int64_t stride = grid.bands() * grid.cells() > 100'000 ? 7 : 1;
  Interval all;
  std::vector<double> sample;
  for (std::int64_t band = 0; band < grid.bands(); ++band) {
    for (std::int64_t cell = 0; cell < grid.cells(); ++cell) {
      const double mean = grid.at(band, cell);
      if (!std::isfinite(mean)) continue;
      all.include({mean, mean});
      if ((band + cell) % stride == 0) sample.push_back(mean);
    }
  }
  if (sample.empty()) return {all};
  const auto ranked = [&](std::size_t rank) {
    std::ranges::nth_element(sample, sample.begin() + static_cast<std::int64_t>(rank));
    return sample[rank];
  };
  const std::size_t trimmed = sample.size() / 200;
  const Interval bulk{ranked(trimmed), ranked(sample.size() - 1 - trimmed)};
  if (bulk.is_point()) return {all};
  if (bulk.low > 0 && bulk.high / 100 > ranked(sample.size() / 2)) {
    return {{std::log10(bulk.low), std::log10(bulk.high)}, true};
  }
  return {bulk};
}

std::int64_t index_at(int pixel, int pixels, std::int64_t size) {
  return static_cast<std::int64_t>((pixel + 0.5) / pixels * size);
}

void draw_cells(Figure& figure, const MeanGrid& grid, const ColourScale& scale) {
  const Rect area = figure.area;
  in_parallel(area.height, 1, [&](Range row) {
    const int y = static_cast<int>(row.begin);
    const std::int64_t band = grid.band_of(index_at(y, area.height, grid.rows()));
    for (int x = 0; x < area.width; ++x) {
      const double mean = grid.at(band, grid.cell_of(index_at(x, area.width, grid.columns())));
      figure.canvas.paint(area.left + x, area.top + y, scale.colour(mean));
    }
  });
}

void draw_colour_bar(Figure& figure, const Ticks& ticks) {
  const Rect bar{figure.area.right() + bar_gap, figure.area.top, bar_width, figure.area.height};
  for (int y = 0; y < bar.height; ++y) {
    figure.canvas.fill({bar.left, bar.top + y, bar.width, 1},
                       map_colour(1 - (y + 0.5) / bar.height));
  }
  draw_border(figure.canvas, bar);
  draw_vertical_axis(figure.canvas, bar, Side::right, ticks);
}

}  // namespace

Canvas draw(const MeanGrid& grid, const Labels& labels) {
  const ColourScale scale = colour_scale(grid);
  const Ticks bar_ticks = reversed(scale.ticks());
  const auto [width, height] = area_size(grid);
  const Axis x = axis_along(labels.columns, grid.columns(), std::max(3, width / 90), "column");
  const Axis y = axis_along(labels.rows, grid.rows(), std::max(3, height / 56), "row");
  Figure figure{{.width = width,
                 .height = height,
                 .key_width = bar_gap + bar_width + vertical_axis_width(bar_ticks),
                 .title = labels.title,
                 .x_name = x.name,
                 .y_name = y.name,
                 .x_ticks = x.ticks,
                 .y_ticks = y.ticks}};
  if (scale.limits.empty()) {
    figure.explain(grid.rows() == 0 ? "no data" : "no finite values");
  } else {
    draw_cells(figure, grid, scale);
    draw_colour_bar(figure, bar_ticks);
  }
  return std::move(figure.canvas);
}

}  // namespace flowrun::plot
