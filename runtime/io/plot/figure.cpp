#include "runtime/io/plot/figure.hpp"

#include <algorithm>
#include <string>

namespace flowrun::plot {
namespace {

constexpr Colour title_colour{20, 22, 28};
constexpr int padding = 20;
constexpr int tick_length = 6;
constexpr int label_offset = 12;
constexpr int header_height = 52;
constexpr int footer_height = 68;

int left_margin(const Figure::Layout& layout) {
  const int name_width = layout.y_name.empty() ? 0 : Canvas::text_width(layout.y_name) + padding;
  return padding + name_width + vertical_axis_width(layout.y_ticks);
}

// Keeps the end, which is the telling part of a path.
std::string shortened(std::string_view text, int width) {
  if (Canvas::text_width(text) <= width) return std::string{text};
  std::size_t kept = 0;
  while (Canvas::text_width(text.substr(text.size() - kept - 1)) + Canvas::text_width("...") <=
         width) {
    ++kept;
  }
  return "..." + std::string{text.substr(text.size() - kept)};
}

void write_centred(Canvas& canvas, int x, int top, std::string_view text) {
  canvas.write(x - Canvas::text_width(text) / 2, top, text, label_colour);
}

}  // namespace

Figure::Figure(const Layout& layout)
    : area{left_margin(layout), header_height, layout.width, layout.height},
      canvas{area.right() + std::max(layout.key_width, padding) + padding,
             area.bottom() + footer_height} {
  canvas.write(area.left, padding, shortened(layout.title, area.width), title_colour);
  draw_border(canvas, area);
  draw_vertical_axis(canvas, area, Side::left, layout.y_ticks);
  canvas.write(padding, area.top + (area.height - Canvas::text_height) / 2, layout.y_name,
               label_colour);
  for (const Tick& tick : layout.x_ticks) {
    const int x = area.left + pixel_of(tick, area.width);
    canvas.fill({x, area.bottom(), 1, tick_length}, label_colour);
    write_centred(canvas, x, area.bottom() + label_offset, tick.label);
  }
  write_centred(canvas, area.left + area.width / 2,
                area.bottom() + 2 * label_offset + Canvas::text_height, layout.x_name);
}

void Figure::explain(std::string_view reason) {
  write_centred(canvas, area.left + area.width / 2, area.top + area.height / 2, reason);
}

void draw_border(Canvas& canvas, Rect area) {
  canvas.fill({area.left - 1, area.top - 1, area.width + 2, 1}, label_colour);
  canvas.fill({area.left - 1, area.bottom(), area.width + 2, 1}, label_colour);
  canvas.fill({area.left - 1, area.top, 1, area.height}, label_colour);
  canvas.fill({area.right(), area.top, 1, area.height}, label_colour);
}

void draw_vertical_axis(Canvas& canvas, Rect area, Side side, const Ticks& ticks) {
  for (const Tick& tick : ticks) {
    const int y = area.top + pixel_of(tick, area.height);
    const int tick_left = side == Side::left ? area.left - tick_length : area.right();
    const int label_left = side == Side::left
                               ? area.left - label_offset - Canvas::text_width(tick.label)
                               : area.right() + label_offset;
    canvas.fill({tick_left, y, tick_length, 1}, label_colour);
    canvas.write(label_left, y - Canvas::text_height / 2, tick.label, label_colour);
  }
}

int vertical_axis_width(const Ticks& ticks) {
  int widest = 0;
  for (const Tick& tick : ticks) widest = std::max(widest, Canvas::text_width(tick.label));
  return label_offset + widest;
}

int pixel_of(const Tick& tick, int length) {
  return std::clamp(static_cast<int>(tick.fraction * length), 0, length - 1);
}

}  // namespace flowrun::plot
