#include "runtime/io/plot/colour.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace flowrun::plot {
namespace {

std::uint8_t srgb_encode(double linear) {
  linear = std::clamp(linear, 0.0, 1.0);
  const double encoded =
      linear < 0.0031308 ? 12.92 * linear : 1.055 * std::pow(linear, 1 / 2.4) - 0.055;
  return static_cast<std::uint8_t>(std::lround(255 * encoded));
}

// The coefficients are those that define Ottosson's Oklab colour space.
Colour from_oklch(double lightness, double chroma, double hue_degrees) {
  const double a = chroma * std::cos(hue_degrees * std::numbers::pi / 180);
  const double b = chroma * std::sin(hue_degrees * std::numbers::pi / 180);
  const double l = std::pow(lightness + 0.39634 * a + 0.21580 * b, 3);
  const double m = std::pow(lightness - 0.10556 * a - 0.06385 * b, 3);
  const double s = std::pow(lightness - 0.08948 * a - 1.29149 * b, 3);
  return {srgb_encode(4.07674 * l - 3.30771 * m + 0.23097 * s),
          srgb_encode(-1.26844 * l + 2.60976 * m - 0.34132 * s),
          srgb_encode(-0.00420 * l - 0.70342 * m + 1.70761 * s)};
}

std::array<Colour, 256> make_colour_map() {
  std::array<Colour, 256> map{};
  for (std::size_t i = 0; i < map.size(); ++i) {
    const double t = i / 255.0;
    // Chroma dips in the blue-greens, where sRGB has little to give.
    const double chroma = 0.092 + 0.27 * (t - 0.38) * (t - 0.38);
    map[i] = from_oklch(0.25 + 0.68 * t, chroma, 305 - 203 * t);
  }
  return map;
}

}  // namespace

Colour series_colour(std::int64_t series) {
  constexpr std::array<std::array<double, 3>, 8> oklch{{{0.52, 0.16, 255},
                                                        {0.72, 0.17, 58},
                                                        {0.62, 0.15, 150},
                                                        {0.55, 0.20, 22},
                                                        {0.56, 0.19, 308},
                                                        {0.76, 0.12, 210},
                                                        {0.76, 0.15, 355},
                                                        {0.38, 0.02, 80}}};
  const auto [lightness, chroma, hue] = oklch.at(series);
  return from_oklch(lightness, chroma, hue);
}

Colour map_colour(double fraction) {
  static const auto map = make_colour_map();
  return map[std::lround(255 * std::clamp(fraction, 0.0, 1.0))];
}

}  // namespace flowrun::plot
