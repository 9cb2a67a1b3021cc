#include "runtime/io/plot/axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace flowrun::plot {
namespace {

int decade(double value) { return static_cast<int>(std::floor(std::log10(value) + 1e-9)); }

double round_step(double at_least) {
  const double unit = std::pow(10.0, decade(at_least));
  for (const double multiple : {1, 2, 5}) {
    if (multiple * unit >= at_least) return multiple * unit;
  }
  return 10 * unit;
}

// An axis's labels share one exponent and have just the digits that its step needs.
std::string label(double value, double step, double magnitude) {
  if (value == 0) return "0";
  const int exponent = decade(std::max(magnitude, step));
  if (exponent >= -3 && exponent < 6) {
    return fmt::format("{:.{}f}", value, std::max(0, -decade(step)));
  }
  return fmt::format("{:.{}f}e{}", value / std::pow(10.0, exponent), exponent - decade(step),
                     exponent);
}

Ticks ticks_every(double step, Interval range) {
  Ticks ticks;
  const auto first = static_cast<std::int64_t>(std::ceil(range.low / step));
  const auto last = static_cast<std::int64_t>(std::floor(range.high / step));
  for (std::int64_t i = first; i <= last; ++i) {
    ticks.push_back({range.fraction(i * step), label(i * step, step, range.magnitude())});
  }
  return ticks;
}

}  // namespace

Ticks value_ticks(Interval range, int count) {
  return ticks_every(round_step(range.half_width() / count * 2), range);
}

Ticks decade_ticks(Interval exponents, int count) {
  Ticks ticks =
      ticks_every(round_step(std::max(1.0, exponents.half_width() / count * 2)), exponents);
  for (Tick& tick : ticks) tick.label.insert(0, "1e");
  return ticks;
}

Interval index_range(std::int64_t size) { return {-0.5, std::max<std::int64_t>(size, 1) - 0.5}; }

Axis axis_along(const Scale& scale, std::int64_t size, int count, const char* index_name) {
  if (size == 0) return {index_name, {}};
  const Scale own = scale.is_frequency() ? scale.in(Scale::Unit::hertz) : scale;
  const Interval indices = index_range(size);
  const double first = own.start + indices.low * own.step();
  const double last = own.start + indices.high * own.step();
  const Interval range{std::min(first, last), std::max(first, last)};
  if (own.unit == Scale::Unit::none || !std::isfinite(last - first) || range.is_point())
    return {index_name,
            ticks_every(round_step(std::max(1.0, static_cast<double>(size) / count)), indices)};
  const bool is_mega = own.is_frequency() && range.magnitude() >= 1e6;
  const double unit = is_mega ? 1e6 : 1;
  // These labels are longer than indices.
  Axis axis{own.is_time() ? "time (s)"
            : is_mega     ? "frequency (MHz)"
                          : "frequency (Hz)",
            value_ticks({range.low / unit, range.high / unit}, std::max(2, 3 * count / 4))};
  if (last < first) axis.ticks = reversed(std::move(axis.ticks));
  return axis;
}

Ticks reversed(Ticks ticks) {
  for (Tick& tick : ticks) tick.fraction = 1 - tick.fraction;
  return ticks;
}

}  // namespace flowrun::plot
