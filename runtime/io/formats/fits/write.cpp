// The first array is the primary image, and any others are extensions. The samples arrive as FITS
// stores them.
#include <fcntl.h>

#include <cmath>
#include <set>

#include "runtime/base/text.hpp"
#include "runtime/io/decompress.hpp"
#include "runtime/io/formats/file_sink.hpp"
#include "runtime/io/formats/fits/hdu.hpp"
#include "runtime/io/formats/flat_container.hpp"

namespace flowrun::fits {
namespace {

bool is_scaling(const std::string& name) {
  const std::string lower = lower_case(name);
  return lower == "bscale" || lower == "bzero" || lower == "blank";
}

std::string scaling_cards(const ArrayInfo& array) {
  const MetaEntries& facts = array.meta.facts;
  std::string cards;
  for (const std::string name : {"BSCALE", "BZERO", "BLANK"}) {
    if (!facts.contains(name) || (name == "BLANK" && is_inexact(array.dtype))) continue;
    if (!number_in(facts.at(name))) throw InputError{name + " must be a number"};
    cards += cards_for(name, facts.at(name));
  }
  if (array.code != SampleCode::flipped_sign) return cards;
  if (!cards.empty()) {
    throw InputError{
        fmt::format("FITS holds {} by a BZERO, so it can't have BSCALE, BZERO or BLANK too",
                    name_of(array.dtype))};
  }
  const std::string zero =
      array.dtype == DType::int8 ? "-128" : std::to_string(u64{1} << (info(array.dtype).bits - 1));
  return cards_for("BSCALE", int64_t{1}) + fmt::format("BZERO   = {:>20}{:50}", zero, "");
}

// Whatever the length, it has as many bytes.
std::string header_for(const ArrayInfo& array, int64_t frames, bool is_primary) {
  Shape shape = array.shape(frames);
  if (shape.empty()) shape = {1};
  const int64_t bits = info(array.dtype).bits;
  std::string cards = is_primary ? cards_for("SIMPLE", "T") : cards_for("XTENSION", "IMAGE");
  cards += cards_for("BITPIX", is_inexact(array.dtype) ? -bits : bits);
  cards += cards_for("NAXIS", std::ssize(shape));
  for (size_t k = 1; k <= shape.size(); ++k)
    cards += cards_for("NAXIS" + std::to_string(k), shape[shape.size() - k]);
  cards += is_primary ? cards_for("EXTEND", "T")
                      : cards_for("PCOUNT", int64_t{0}) + cards_for("GCOUNT", int64_t{1});
  cards += scaling_cards(array);
  if (!array.dataset.empty()) cards += cards_for("EXTNAME", array.dataset + ' ');
  MetaEntries entries = array.meta.entries();
  if (auto units = entries.extract("units")) entries.try_emplace("BUNIT", units.mapped());
  for (const auto& [name, value] : entries) {
    if (keeps(name) && !is_scaling(name)) cards += cards_for(name, value);
  }
  cards += "END";
  cards.resize(round_up(std::ssize(cards), kBlockBytes), ' ');
  return cards;
}

std::string padding_after(int64_t bytes) {
  return std::string(round_up(bytes, kBlockBytes) - bytes, '\0');
}

void check_name(const std::string& name) {
  const bool is_number = !name.empty() && name.find_first_not_of("0123456789") == name.npos;
  if (name.empty() || (can_be_keyword(name) && !is_number && name.find(',') == name.npos)) return;
  throw InputError{fmt::format(
      "{:?} can't be an extension's name, which is short ASCII text, without commas, and no number",
      name)};
}

std::vector<Hdu> hdus_at(const std::string& path) {
  const File file = File::open(path, O_RDONLY);
  if (!is_compressed(file))
    return bytes_from(file, 0)(9) == "SIMPLE  =" ? hdus_in(file) : std::vector<Hdu>{};
  const std::shared_ptr<Feed> feed = decompressed(File::open(path, O_RDONLY));
  return hdus_in(bytes_from_start(*feed), [](const Hdu&) { return false; });
}

// Without data, its cards may still describe the observation.
bool has_content(const Hdu& hdu) {
  return hdu.bytes > 0 || std::ranges::any_of(hdu.cards.values(), [&](const auto& card) {
           return !is_structural(card.first) &&
                  hdu.cards.text(card.first).find_first_not_of('\n') != std::string::npos;
         });
}

std::string other_content(const std::string& path, std::span<const ArrayInfo> arrays) {
  const std::vector<Hdu> all = hdus_at(path);
  const bool is_lone = std::ranges::count_if(all, has_content) <= 1;
  std::set<const ArrayInfo*> spent;  // several HDUs may have one name
  for (const Hdu& hdu : all) {
    const auto suits = [&](const ArrayInfo& array) {
      if (!array.dataset.empty()) return hdu.is_called(array.dataset);
      return !hdu.cards.has("EXTNAME") && (is_lone || hdu.number < std::ssize(arrays));
    };
    const auto replaces = [&](const ArrayInfo& array) {
      return suits(array) && spent.insert(&array).second;
    };
    const bool is_version = hdu.cards.number("EXTVER").value_or(1) != 1;
    const bool can_be_replaced = (hdu.is_image() || hdu.bytes == 0) && !is_version;
    if (!has_content(hdu) || (can_be_replaced && std::ranges::any_of(arrays, replaces))) continue;
    if (hdu.number == 0 && hdu.bytes == 0) return "cards in its primary HDU";
    return fmt::format("other HDUs, such as {}",
                       hdu.cards.has("EXTNAME") ? fmt::format("{:?}", hdu.cards.text("EXTNAME"))
                                                : fmt::format("number {}", hdu.number));
  }
  return "";
}

FlatLayout lay_out(std::span<const ArrayInfo> arrays) {
  FlatLayout layout;
  int64_t end = 0;
  for (const ArrayInfo& array : arrays) {
    check_name(array.dataset);
    const std::string header = header_for(array, *array.frames, end == 0);
    const int64_t data = layout.offsets.emplace_back(end + std::ssize(header));
    layout.texts.emplace_back(end, header);
    layout.texts.emplace_back(data + array.known_bytes(), padding_after(array.known_bytes()));
    end = data + round_up(array.known_bytes(), kBlockBytes);
  }
  return layout;
}

void refuse_other_kinds(const std::string& path) {
  const std::string name = lower_case(without_compression(path));
  if (name.ends_with(".fz") || name.ends_with(".sf"))
    throw InputError{
        "tile-compressed images and PSRFITS can be read but not written; use .fits or .fits.gz"};
}

}  // namespace

DType written_as(DType dtype) {
  if (dtype == DType::boolean) return DType::uint8;
  if (dtype == DType::float16 || dtype == DType::bfloat16) return DType::float32;
  if (!is_complex(dtype)) return info(dtype).widened;
  throw InputError{"a FITS image can't hold complex numbers; write each part as a dataset"};
}

// Distortions are given by repeated cards, and by tables in other HDUs.
bool keeps(const std::string& name) {
  const auto is_of_an_axis = [&](std::string_view start) {
    return name.starts_with(start) && std::isdigit(static_cast<u8>(name[start.size()])) != 0;
  };
  constexpr std::string_view kDistortions[]{"CPDIS", "CQDIS", "DP", "DQ", "D2IMDIS", "D2IM"};
  return can_be_keyword(name) && !is_structural(name) && name != "AXISCORR" &&
         std::ranges::none_of(kDistortions, is_of_an_axis);
}

std::shared_ptr<Sink> make_sink(OutputFile file, const ArrayInfo& array, IoMode mode) {
  refuse_other_kinds(file.name());
  require_length(file, array);
  require_whole(file, "FITS");
  check_name(array.dataset);
  refuse_to_lose(file, {&array, 1}, other_content);
  return std::make_shared<BinarySink>(
      std::move(file), array, mode,
      [=](int64_t frames, int64_t) { return header_for(array, frames, true); },
      [](int64_t bytes, int64_t, const BinarySink::Append& append) {
        append(padding_after(bytes));
      });
}

std::shared_ptr<Container> make_container(const std::string& path) {
  refuse_other_kinds(path);
  return make_flat_container(path, lay_out, other_content);
}

}  // namespace flowrun::fits
