#pragma once

#include <string_view>
#include <vector>

#include "runtime/io/plot/colour.hpp"

namespace flowrun::plot {

struct Rect {
  int left, top, width, height;

  int right() const { return left + width; }
  int bottom() const { return top + height; }
};

// A white picture to draw on. Whatever falls outside it is dropped.
class Canvas {
 public:
  static constexpr int text_height = 14;

  Canvas(int width, int height);

  void paint(int x, int y, Colour colour, double opacity = 1);
  void fill(Rect area, Colour colour);

  // One line; characters other than printable ASCII appear as '?'.
  void write(int left, int top, std::string_view text, Colour colour);
  static int text_width(std::string_view text);

  std::vector<unsigned char> png() const;

 private:
  int width_;
  int height_;
  std::vector<Colour> pixels_;
};

}  // namespace flowrun::plot
