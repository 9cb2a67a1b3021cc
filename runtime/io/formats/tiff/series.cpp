#include "runtime/io/formats/tiff/series.hpp"

#include <charconv>

#include "runtime/io/formats/zarr/json.hpp"

namespace flowrun::tiff {
namespace {

constexpr size_t kMostSeries = 10'000;

// A file of nothing but thumbnails has those for its images.
std::vector<size_t> main_pages(std::span<const Page> pages) {
  const bool has_others = !std::ranges::all_of(pages, &Page::is_auxiliary);
  if (!has_others && pages[0].has_subpages)
    throw InputError{
        "its pages are thumbnails, and flowrun doesn't read the SubIFDs that hold its images"};
  std::vector<size_t> numbers;
  for (size_t k = 0; k < pages.size(); ++k) {
    if (!has_others || !pages[k].is_auxiliary) numbers.push_back(k);
  }
  return numbers;
}

std::vector<Series> grouped(std::span<const Page> pages, std::span<const size_t> numbers) {
  std::vector<Series> all;
  for (const size_t number : numbers) {
    auto own = std::ranges::find(all, pages[number].image,
                                 [&](const Series& one) { return pages[one.pages[0]].image; });
    if (own == all.end()) own = all.emplace(own);
    own->pages.push_back(number);
    if (all.size() > kMostSeries)
      throw InputError{fmt::format("it has pages of over {} shapes", kMostSeries)};
  }
  for (Series& series : all)
    series = squeezed_series(series.pages, pages[series.pages[0]].image, {std::ssize(series.pages)},
                             " ");
  return all;
}

bool are_alike(std::span<const Page> pages, std::span<const size_t> numbers) {
  return std::ranges::all_of(numbers,
                             [&](size_t k) { return pages[k].image == pages[numbers[0]].image; });
}

// tifffile's, for the series that starts at this page. It lists no pages yet.
std::optional<Series> stated_shape(const Page& page) {
  if (!page.description.starts_with('{')) return std::nullopt;
  try {
    const zarr::Json description = zarr::parse_object(page.description);
    Series series{.shape = zarr::sizes_in(description, "shape", 1),
                  .axes = zarr::text_in(description, "axes", "")};
    // Nothing else would tell planar colour from a stack.
    const Shape own = page.image.shape();
    if (series.axes.empty() && page.image.axes() == "SYX" && series.shape.size() >= own.size() &&
        std::equal(own.rbegin(), own.rend(), series.shape.rbegin()))
      series.axes = std::string(series.shape.size() - own.size(), ' ') + page.image.axes();
    const int64_t page_size = elements(page.image.shape());
    if (elements(series.shape) % page_size != 0) return std::nullopt;
    series.repeats =
        zarr::member(description, "truncated") == true ? elements(series.shape) / page_size : 1;
    return series;
  } catch (const InputError&) {
    return std::nullopt;  // it is some other program's JSON
  }
}

// Pages that were appended one by one each have a shape of their own, and are frames all the same.
std::vector<Series> shaped_series(std::span<const Page> pages) {
  const std::vector<size_t> numbers = main_pages(pages);
  std::vector<Series> all;
  std::vector<size_t> loose;
  for (std::span rest{numbers}; !rest.empty();) {
    std::optional<Series> series = stated_shape(pages[rest[0]]);
    const int64_t count =
        series ? elements(series->shape) / elements(pages[rest[0]].image.shape()) : 1;
    const auto own =
        rest.first(count == 1 || series->repeats > 1 ? 1 : std::min<size_t>(count, rest.size()));
    rest = rest.subspan(own.size());
    if (count == 1) {
      loose.push_back(own[0]);
      continue;
    }
    series->pages = {own.begin(), own.end()};
    if (std::ssize(own) * series->repeats != count || !are_alike(pages, own))
      series->problem = fmt::format("its description has the shape {}, which its pages don't fill",
                                    shape_text(series->shape));
    all.push_back(*std::move(series));
  }
  for (Series& series : grouped(pages, loose)) {
    const std::optional<Series> stated = stated_shape(pages[series.pages[0]]);
    if (stated && series.pages.size() == 1) series = {series.pages, stated->shape, stated->axes};
    all.push_back(std::move(series));
  }
  std::ranges::sort(all, {}, [](const Series& series) { return series.pages[0]; });
  return all;
}

std::string_view imagej_value(std::string_view description, const std::string& name) {
  const size_t at = description.find('\n' + name + '=');
  if (at == description.npos) return "";
  description.remove_prefix(at + name.size() + 2);
  return description.substr(0, description.find('\n'));
}

// ImageJ lists only the first page of a stack of over 4 GiB.
Series imagej_series(std::span<const Page> pages) {
  const std::vector<size_t> numbers = main_pages(pages);
  const auto count = [&](const char* name, int64_t fallback) {
    const std::string_view text = imagej_value(pages[0].description, name);
    std::from_chars(text.begin(), text.end(), fallback);
    return std::clamp<int64_t>(fallback, 1, INT32_MAX);
  };
  const Image& image = pages[numbers[0]].image;
  std::map<char, int64_t> sizes{
      {'T', count("frames", 1)}, {'Z', count("slices", 1)}, {'C', count("channels", 1)}};
  int64_t images = count("images", std::ssize(numbers));
  // Bio-Formats counts a pixel's samples as channels.
  if (image.samples > 1 && sizes['C'] == image.samples &&
      numbers.size() != static_cast<size_t>(times(times(sizes['T'], sizes['Z']), sizes['C']))) {
    sizes['C'] = 1;
    if (images == std::ssize(numbers) * image.samples) images = std::ssize(numbers);
  }
  std::string axes{imagej_value(pages[0].description, "order")};
  std::ranges::transform(axes, axes.begin(),
                         [](u8 c) { return static_cast<char>(std::toupper(c)); });
  std::ranges::reverse(axes);
  if (!std::ranges::is_permutation(axes, std::string_view{"TZC"})) axes = "TZC";
  const Shape stated{sizes[axes[0]], sizes[axes[1]], sizes[axes[2]]};
  Series series = squeezed_series(numbers, image,
                                  concat({std::max<int64_t>(images / elements(stated), 1)}, stated),
                                  ' ' + axes);
  if (numbers.size() == 1) series.repeats = images;
  if (images % elements(stated) != 0 || std::ssize(numbers) * series.repeats != images ||
      !are_alike(pages, numbers)) {
    series.problem =
        fmt::format("ImageJ's description has {} images as {}, which its {} pages don't match",
                    images, shape_text(stated), numbers.size());
  }
  return series;
}

}  // namespace

Series squeezed_series(std::vector<size_t> pages, const Image& image, const Shape& leading,
                       std::string_view axes) {
  Series series{std::move(pages)};
  for (size_t k = 0; k < leading.size(); ++k) {
    if (leading[k] == 1) continue;
    series.shape.push_back(leading[k]);
    series.axes += axes[k];
  }
  series.shape = concat(series.shape, image.shape());
  series.axes += image.axes();
  return series;
}

std::vector<Series> undescribed_series(std::span<const Page> pages) {
  return grouped(pages, main_pages(pages));
}

std::vector<Series> series_in(std::span<const Page> pages) {
  if (pages[0].description.starts_with("ImageJ=")) return {imagej_series(pages)};
  if (std::vector<Series> all = ome_series(pages); !all.empty()) return all;
  return shaped_series(pages);
}

}  // namespace flowrun::tiff
