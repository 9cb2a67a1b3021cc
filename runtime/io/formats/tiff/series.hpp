// How a file's pages make up arrays, as tifffile, ImageJ and OME describe that.
#pragma once

#include "runtime/io/formats/tiff/pages.hpp"

namespace flowrun::tiff {

struct Series {
  std::vector<size_t> pages{};  // of one Image, in C order
  Shape shape{};
  std::string axes{};  // a letter for each, if they are known
  // More than one if the only page's samples are followed by those of pages that aren't listed.
  int64_t repeats = 1;
  std::string problem{};  // why the description can't be followed, if so
};

// There is at least one.
std::vector<Series> series_in(std::span<const Page> pages);
// The same, whatever the descriptions say: alike pages are frames.
std::vector<Series> undescribed_series(std::span<const Page> pages);

// A series of these pages, with the leading axes that have several entries.
Series squeezed_series(std::vector<size_t> pages, const Image& image, const Shape& leading,
                       std::string_view axes);

// None unless the first page has OME's description of some images: ome.cpp.
std::vector<Series> ome_series(std::span<const Page> pages);

}  // namespace flowrun::tiff
