#pragma once

#include <cstdint>

namespace flowrun::plot {

struct Colour {
  std::uint8_t red, green, blue;
};

// One of eight colours that are easy to tell apart on white.
Colour series_colour(std::int64_t series);

// Dark violet at 0 to yellow at 1, with perceived lightness rising evenly. Clamps its argument.
Colour map_colour(double fraction);

}  // namespace flowrun::plot
