#include "runtime/io/plot/canvas.hpp"

#include <algorithm>
#include <cstdlib>

#include "runtime/io/deflate.hpp"

// stb's own deflate would take most of a small job's time.
static unsigned char* deflate_for_stb(const unsigned char* from, int size, int* packed_size, int) {
  const std::vector<unsigned char> packed =
      flowrun::deflated({from, static_cast<size_t>(size)}, flowrun::Wrapper::zlib);
  *packed_size = static_cast<int>(packed.size());
  auto* copy = static_cast<unsigned char*>(std::malloc(packed.size()));
  if (copy != nullptr) std::ranges::copy(packed, copy);
  return copy;
}

#define STBIW_ZLIB_COMPRESS deflate_for_stb
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb/stb_easy_font.h>
#include <stb/stb_image_write.h>
#pragma GCC diagnostic pop

#include <array>
#include <cmath>
#include <new>
#include <span>

namespace flowrun::plot {
namespace {

constexpr int font_scale = 2;

struct Vertex {
  float x, y, z;
  std::array<unsigned char, 4> colour;
};
using Quad = std::array<Vertex, 4>;

// stb indexes its tables by character without checking.
std::array<char, 2> glyph_string(char character) {
  return {character >= ' ' && character <= '~' ? character : '?', '\0'};
}

int advance(char character) {
  return font_scale * stb_easy_font_width(glyph_string(character).data());
}

}  // namespace

Canvas::Canvas(int width, int height)
    : width_{width}, height_{height}, pixels_(width * height, Colour{255, 255, 255}) {}

void Canvas::paint(int x, int y, Colour colour, double opacity) {
  if (x < 0 || x >= width_ || y < 0 || y >= height_) return;
  const auto mix = [&](std::uint8_t under, std::uint8_t over) {
    return static_cast<std::uint8_t>(under + opacity * (over - under));
  };
  Colour& pixel = pixels_[y * width_ + x];
  pixel = {mix(pixel.red, colour.red), mix(pixel.green, colour.green),
           mix(pixel.blue, colour.blue)};
}

void Canvas::fill(Rect area, Colour colour) {
  for (int y = area.top; y < area.bottom(); ++y) {
    for (int x = area.left; x < area.right(); ++x) paint(x, y, colour);
  }
}

void Canvas::write(int left, int top, std::string_view text, Colour colour) {
  const auto scaled = [](float length) { return font_scale * static_cast<int>(length); };
  for (const char character : text) {
    std::array<Quad, 32> quads{};
    const int count = stb_easy_font_print(0, 0, glyph_string(character).data(), nullptr,
                                          quads.data(), sizeof(quads));
    for (const Quad& quad : std::span{quads}.first(count)) {
      fill({left + scaled(quad[0].x), top + scaled(quad[0].y), scaled(quad[2].x - quad[0].x),
            scaled(quad[2].y - quad[0].y)},
           colour);
    }
    left += advance(character);
  }
}

int Canvas::text_width(std::string_view text) {
  int width = 0;
  for (const char character : text) width += advance(character);
  return width;
}

std::vector<unsigned char> Canvas::png() const {
  // Trying every filter on each row would take longer than drawing it.
  [[maybe_unused]] static const int kFromTheLeft = stbi_write_force_png_filter = 1;
  std::vector<unsigned char> file;
  const auto append = [](void* context, void* data, int size) {
    auto& bytes = *static_cast<std::vector<unsigned char>*>(context);
    const auto* first = static_cast<const unsigned char*>(data);
    bytes.insert(bytes.end(), first, first + size);
  };
  if (stbi_write_png_to_func(append, &file, width_, height_, sizeof(Colour), pixels_.data(), 0) ==
      0) {
    throw std::bad_alloc{};
  }
  return file;
}

}  // namespace flowrun::plot
