// OME-TIFF's XML says which page holds each plane of each image. Expat parses it.
#include <expat.h>

#include <charconv>

#include "runtime/base/library.hpp"
#include "runtime/io/formats/tiff/series.hpp"

namespace flowrun::tiff {
namespace {

struct Expat {
  Library library{kExpat};
  decltype(&XML_ParserCreate) create = FLOWRUN_SYMBOL(library, XML_ParserCreate);
  decltype(&XML_ParserFree) destroy = FLOWRUN_SYMBOL(library, XML_ParserFree);
  decltype(&XML_SetUserData) set_data = FLOWRUN_SYMBOL(library, XML_SetUserData);
  decltype(&XML_SetElementHandler) on_elements = FLOWRUN_SYMBOL(library, XML_SetElementHandler);
  decltype(&XML_SetCharacterDataHandler) on_text =
      FLOWRUN_SYMBOL(library, XML_SetCharacterDataHandler);
  decltype(&XML_Parse) parse = FLOWRUN_SYMBOL(library, XML_Parse);
};

struct Element {
  std::string text(const std::string& attribute) const {
    return attributes.contains(attribute) ? attributes.at(attribute) : "";
  }
  int64_t count(const std::string& attribute, int64_t fallback) const {
    const std::string spelt = text(attribute);
    std::from_chars(spelt.data(), spelt.data() + spelt.size(), fallback);
    return std::clamp<int64_t>(fallback, 0, INT32_MAX);
  }

  std::map<std::string, std::string> attributes;
  std::string file{};  // the UUID of the one that a TiffData's planes are in
};

// An image's Pixels, and the TiffData within that.
struct Pixels : Element {
  std::vector<Element> runs{};
};

struct Document {
  static void start(void* self, const char* full_name, const char** pairs) {
    Document& document = *static_cast<Document*>(self);
    std::string_view name = full_name;
    name.remove_prefix(name.rfind(':') + 1);
    document.is_in_uuid =
        name == "UUID" && !document.images.empty() && !document.images.back().runs.empty();
    document.has_modulo |= name.starts_with("ModuloAlong");
    if (name != "OME" && name != "Pixels" && name != "TiffData") return;
    Element element;
    for (; *pairs != nullptr; pairs += 2) element.attributes[pairs[0]] = pairs[1];
    if (name == "OME") document.uuid = element.text("UUID");
    if (name == "Pixels") document.images.push_back({element});
    if (name == "TiffData" && !document.images.empty())
      document.images.back().runs.push_back(element);
  }
  static void end(void* self, const char*) { static_cast<Document*>(self)->is_in_uuid = false; }
  static void text(void* self, const char* text, int size) {
    Document& document = *static_cast<Document*>(self);
    if (!document.is_in_uuid) return;
    std::copy_if(text, text + size, std::back_inserter(document.images.back().runs.back().file),
                 [](u8 c) { return c > ' '; });
  }

  std::string uuid;
  std::vector<Pixels> images;
  bool is_in_uuid = false;
  bool has_modulo = false;
};

Series refused(std::string problem) { return {.pages = {0}, .problem = std::move(problem)}; }

// `uuid` is this file's. If it doesn't say, it is the first that is named.
Series series_of(const Pixels& pixels, std::span<const Page> pages, std::string& uuid) {
  std::string axes = pixels.text("DimensionOrder");
  std::ranges::reverse(axes);
  if (!axes.ends_with("YX") || !std::ranges::is_permutation(axes, std::string_view{"TZCYX"}))
    return refused("its OME description has no valid DimensionOrder");
  for (const Element& run : pixels.runs) {
    if (uuid.empty()) uuid = run.file;
    if (!run.file.empty() && run.file != uuid)
      return refused("its OME description spreads an image over several files");
  }
  const int64_t first = pixels.runs[0].count("IFD", 0);
  if (first >= std::ssize(pages)) return refused("its OME description names pages that it lacks");
  const Image& image = pages[first].image;
  Shape leading;
  for (const char axis : axes.substr(0, 3)) {
    const int64_t size = pixels.count(std::string{"Size"} + axis, 1);
    leading.push_back(axis == 'C' ? ceil_div(size, image.samples) : size);
  }
  Series unfilled = refused(
      fmt::format("its OME description has {} planes of {} by {}, which its pages don't match",
                  shape_text(leading), pixels.count("SizeY", 0), pixels.count("SizeX", 0)));
  const int64_t planes = elements(leading);
  if (planes < 1 || planes > std::ssize(pages) || pixels.count("SizeY", 0) != image.height ||
      pixels.count("SizeX", 0) != image.width)
    return unfilled;
  std::vector<size_t> numbers(planes, pages.size());
  int64_t placed = 0;
  for (const Element& run : pixels.runs) {
    int64_t plane = 0;
    for (size_t k = 0; k < 3; ++k)
      plane = plane * leading[k] + std::min(run.count(std::string{"First"} + axes[k], 0), planes);
    const int64_t page = run.count("IFD", 0);
    const int64_t stated =
        run.count("PlaneCount", run.count("NumPlanes", run.attributes.contains("IFD") ? 1 : 0));
    const int64_t count = stated > 0 ? stated : std::min(planes - plane, std::ssize(pages) - page);
    if (count < 1 || plane + count > planes || page + count > std::ssize(pages) ||
        (placed += count) > planes)
      return unfilled;
    for (int64_t k = 0; k < count; ++k) numbers[plane + k] = page + k;
  }
  if (std::ranges::any_of(numbers,
                          [&](size_t k) { return k == pages.size() || pages[k].image != image; }))
    return unfilled;
  return squeezed_series(std::move(numbers), image, leading, axes);
}

}  // namespace

std::vector<Series> ome_series(std::span<const Page> pages) {
  const std::string& xml = pages[0].description;
  const std::string_view ending =
      std::string_view{xml}.substr(0, xml.find_last_not_of(" \t\r\n") + 1);
  if (!ending.ends_with("OME>")) return {};
  static const Expat kExpat;
  const std::shared_ptr<XML_ParserStruct> parser{kExpat.create(nullptr), kExpat.destroy};
  if (!parser) throw std::bad_alloc{};
  Document document;
  kExpat.set_data(parser.get(), &document);
  kExpat.on_elements(parser.get(), Document::start, Document::end);
  kExpat.on_text(parser.get(), Document::text);
  if (xml.size() > INT32_MAX ||
      kExpat.parse(parser.get(), xml.data(), static_cast<int>(xml.size()), 1) != XML_STATUS_OK)
    return {refused("its OME description isn't valid XML")};
  std::vector<Series> all;
  size_t used = 0;
  for (const Pixels& pixels : document.images) {
    if (pixels.runs.empty()) continue;
    used += all.emplace_back(series_of(pixels, pages, document.uuid)).pages.size();
    if (document.has_modulo)
      all.back().problem = "its OME description has modulo axes, which flowrun doesn't read";
    if (used > pages.size() + document.images.size())
      return {refused("its OME description uses pages more than once")};
  }
  return all;
}

}  // namespace flowrun::tiff
