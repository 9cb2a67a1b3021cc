// FITS: which HDU holds the array, and what its cards say.
#include <fcntl.h>

#include "runtime/io/formats/datasets.hpp"
#include "runtime/io/formats/fits/hdu.hpp"

namespace flowrun {
namespace fits {
namespace {

bool is_search_data(const Hdu& hdu) {
  return hdu.cards.text("XTENSION") == "BINTABLE" && hdu.is_called("SUBINT");
}

bool holds_array(const Hdu& hdu) { return hdu.is_image() || is_search_data(hdu); }

// With no name it is the first, since a stream can't show whether others follow.
bool is_wanted(const Hdu& hdu, const std::string& dataset) {
  return dataset.empty() ? hdu.bytes > 0 && holds_array(hdu) : hdu.is_called(dataset);
}

std::vector<std::string> names_of(std::span<const Hdu> all) {
  std::map<std::string, int> uses;
  const auto full_name = [](const Hdu& hdu) {
    return hdu.cards.text("EXTNAME") + ',' + hdu.cards.text("EXTVER");
  };
  for (const Hdu& hdu : all) {
    ++uses[hdu.cards.text("EXTNAME")];
    ++uses[full_name(hdu)];
  }
  std::vector<std::string> names;
  for (const Hdu& hdu : all) {
    if (!holds_array(hdu)) continue;
    const std::string name = hdu.cards.text("EXTNAME");
    const bool has_version = !name.empty() && hdu.cards.has("EXTVER") && uses[full_name(hdu)] == 1;
    names.push_back(!name.empty() && uses[name] == 1 ? name
                    : has_version                    ? full_name(hdu)
                                                     : std::to_string(hdu.number));
  }
  return names;
}

[[noreturn]] void refuse_kind(const Hdu& hdu) {
  const std::string_view kind = hdu.cards.text("GROUPS") == "T" ? "random groups"
                                : hdu.cards.has("TFIELDS")      ? "a table"
                                                                : "no image";
  throw InputError{
      fmt::format("its HDU {} holds {}, and flowrun reads only images and PSRFITS search data; {}",
                  hdu.number, kind, kReadInPython)};
}

const Hdu& chosen(std::span<const Hdu> all, const std::string& dataset) {
  auto found = std::ranges::find_if(all, [&](const Hdu& hdu) { return is_wanted(hdu, dataset); });
  if (found == all.end() && dataset.empty()) found = std::ranges::find_if(all, holds_array);
  if (found == all.end() && dataset.empty())
    refuse_kind(*std::ranges::max_element(all, {}, &Hdu::bytes));
  if (found == all.end()) refuse_dataset(dataset, names_of(all));
  if (!holds_array(*found)) refuse_kind(*found);
  return *found;
}

// astropy scales in float32 unless the stored numbers are wider.
void add_scaling(const Hdu& hdu, FoundArray& found) {
  const Cards& cards = hdu.cards;
  MetaEntries& facts = found.header.meta.facts;
  const auto number = [&](const std::string& name, double fallback) {
    facts.erase(name);
    if (cards.has(name) && !cards.number(name))
      throw InputError{fmt::format("its {} is {:?}, which is no number", name, cards.text(name))};
    return cards.number(name).value_or(fallback);
  };
  const double scale = number("BSCALE", 1);
  const double zero = number("BZERO", 0);
  if (scale != 1 || zero != 0) {
    facts["BSCALE"] = scale;
    facts["BZERO"] = zero;
    found.cf_attributes = {{"BSCALE", {{scale}, true}}, {"BZERO", {{zero}, true}}};
  }
  facts.erase("BLANK");
  const auto blank = cards.values().find(cards.has("BLANK") ? "BLANK" : "ZBLANK");
  if (blank == cards.values().end() || is_inexact(hdu.dtype())) return;
  if (const int64_t* mark = std::get_if<int64_t>(&blank->second)) {
    facts["BLANK"] = *mark;
    found.cf_attributes["BLANK"] = {{static_cast<long double>(*mark)}};
  }
}

FoundArray image_in(const Hdu& hdu) {
  FoundArray found{{hdu.dtype(), hdu.dtype() != DType::uint8, hdu.shape()}};
  if (!hdu.is_tiled() && hdu.bytes != bytes_of(hdu.dtype(), elements(hdu.shape())))
    throw InputError{"its header contradicts itself: an image has a PCOUNT or a GCOUNT"};
  for (const auto& [name, value] : hdu.cards.values()) {
    if (!is_structural(name))
      found.header.meta.adopt(name == "BUNIT" ? "units" : name, value, found.header.shape.size());
  }
  add_scaling(hdu, found);
  return found;
}

FoundArray locate(const std::string& path, const std::string& dataset, Allowance) {
  const File file = File::open(path, O_RDONLY);
  const std::vector<Hdu> all = hdus_in(file);
  const Hdu& hdu = chosen(all, dataset);
  if (is_search_data(hdu)) return search_data(file, all[0].cards, hdu);
  FoundArray found = image_in(hdu);
  if (hdu.is_tiled() && elements(found.header.shape) > 0) {
    found.stored = std::make_shared<StoredArray>(tiled_image(path, hdu));
  } else {
    found.parts = {{path, hdu.offset, hdu.is_tiled() ? 0 : hdu.bytes}};
  }
  return found;
}

FoundArray find_in_stream(const NextBytes& next, const std::string& dataset) {
  const std::vector<Hdu> all =
      hdus_in(next, [&](const Hdu& hdu) { return is_wanted(hdu, dataset); });
  const Hdu& hdu = chosen(all, dataset);
  if (hdu.is_tiled() || !hdu.is_image())
    refuse_stream(hdu.is_tiled() ? "a tile-compressed image" : "PSRFITS");
  FoundArray found = image_in(hdu);
  found.header.is_trailer = [padding = hdu.end() - hdu.offset - hdu.bytes](const BytesUpTo& rest) {
    rest(padding);
    return may_follow_data(rest(kBlockBytes));
  };
  return found;
}

std::vector<std::string> datasets(const std::string& path) {
  return names_of(hdus_in(File::open(path, O_RDONLY)));
}

}  // namespace
}  // namespace fits

Format fits_format() {
  return {.name = "fits",
          .extensions = {".fits", ".fit", ".fts", ".fz", ".sf"},
          .read_header = nullptr,
          .written_as = fits::written_as,
          .make_sink = fits::make_sink,
          .keeps = fits::keeps,
          .locate = fits::locate,
          .datasets = fits::datasets,
          .make_container = fits::make_container,
          .has_flat_arrays = true,
          .find_in_stream = fits::find_in_stream};
}

}  // namespace flowrun
