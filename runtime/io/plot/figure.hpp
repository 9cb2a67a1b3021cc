#pragma once

#include <string_view>

#include "runtime/io/plot/axis.hpp"
#include "runtime/io/plot/canvas.hpp"

namespace flowrun::plot {

inline constexpr Colour label_colour{88, 92, 100};

// A canvas with a title and two axes around a blank area.
struct Figure {
  struct Layout {
    int width, height;  // Of the area.
    int key_width;      // Room on its right for a legend or colour bar.
    std::string_view title, x_name, y_name;
    Ticks x_ticks, y_ticks;  // From the left and from the top.
  };

  explicit Figure(const Layout& layout);

  // Says in the middle of the area why it is blank.
  void explain(std::string_view reason);

  Rect area;
  Canvas canvas;
};

enum class Side { left, right };

void draw_border(Canvas& canvas, Rect area);
void draw_vertical_axis(Canvas& canvas, Rect area, Side side, const Ticks& ticks);
int vertical_axis_width(const Ticks& ticks);

// Which of `length` pixels holds the tick.
int pixel_of(const Tick& tick, int length);

}  // namespace flowrun::plot
