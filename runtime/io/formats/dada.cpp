// PSRDADA: lines of names and values, filled up to HDR_SIZE, and then the samples. A file may be
// several such, end to end.
#include <fcntl.h>

#include <sstream>

#include "runtime/base/text.hpp"
#include "runtime/io/formats/fits/cards.hpp"
#include "runtime/io/formats/voltages.hpp"

namespace flowrun {
namespace {

constexpr int64_t kUsualHeader = 4096;
constexpr int64_t kLongestHeader = MiB;

using fits::Cards;

Cards parse(const std::string& text) {
  Cards cards;
  std::istringstream lines{text.substr(0, text.find('\0'))};
  for (std::string line; std::getline(lines, line);) {
    std::string name;
    std::string value;
    std::istringstream{line.substr(0, line.find('#'))} >> name >> value;
    cards.add_plain(name, value);
  }
  return cards;
}

// None if no header starts there.
std::optional<Cards> header_at(const File& file, int64_t offset) {
  const Cards start = parse(bytes_from(file, offset)(kUsualHeader));
  if (!start.has("HDR_SIZE")) return std::nullopt;
  const int64_t size = start.count("HDR_SIZE", 1);
  if (size > kLongestHeader)
    throw InputError{fmt::format("its header is longer than {}", size_text(kLongestHeader))};
  Cards whole = parse(bytes_at(file, offset, size));
  if (whole.count("HDR_SIZE", 1) != size) throw InputError{"its header is longer than it says"};
  return whole;
}

// ORDER names the axes, slowest first. Without it, they are as baseband takes them.
Voltages voltages_in(const Cards& cards) {
  const int64_t parts = cards.count("NDIM", 1, 1);
  if (parts > 2) throw InputError{fmt::format("its NDIM is {}, and voltages have 1 or 2", parts)};
  Voltages voltages{voltage_type(cards.count("NBIT", -64), parts == 2), cards.count("NPOL", 1, 1),
                    cards.count("NCHAN", 1, 1)};
  std::string order = cards.has("ORDER") ? cards.text("ORDER") : "TPF";
  std::erase_if(order, [&](char axis) {
    return (axis == 'F' && voltages.channels == 1) || (axis == 'P' && voltages.polarisations == 1);
  });
  if (order != "T" && order != "TP" && order != "TF" && order != "TPF" && order != "TFP")
    throw InputError{
        fmt::format("its ORDER is {:?}, which flowrun doesn't read", cards.text("ORDER"))};
  if (cards.text("INSTRUMENT") == "MKBF")
    throw InputError{
        "it holds the heaps of MeerKAT's beamformer, MKBF, which flowrun doesn't read"};
  voltages.channels_are_last = order != "TFP";
  voltages.seconds = cards.number("TSAMP").value_or(0) / 1e6;
  voltages.centre_mhz = cards.number("FREQ");
  voltages.bandwidth_mhz = cards.number("BW");
  return voltages;
}

// As an MJD.
std::optional<double> start_of(const Cards& cards, const Voltages& voltages) {
  constexpr double kSecondsPerDay = 86400;
  constexpr double kDayOf1970 = 40587;
  std::optional<double> day = cards.number("MJD_START");
  std::tm time{};
  const std::string utc = cards.text("UTC_START");
  if (const char* fraction = strptime(utc.c_str(), "%Y-%m-%d-%H:%M:%S", &time); fraction && !day) {
    const double seconds = static_cast<double>(timegm(&time)) +
                           parse(std::string{"F 0"} + fraction).number("F").value_or(0);
    day = kDayOf1970 + (seconds + cards.number("PICOSECONDS").value_or(0) / 1e12) / kSecondsPerDay;
  }
  if (!day) return std::nullopt;
  const double frames =
      cards.number("OBS_OFFSET").value_or(0) / static_cast<double>(voltages.frame_bytes());
  return *day + frames * voltages.seconds / kSecondsPerDay;
}

void require_same_samples(const Cards& first, const Cards& other) {
  for (const char* name :
       {"NBIT", "NDIM", "NPOL", "NCHAN", "TSAMP", "FREQ", "BW", "ORDER", "OBS_OVERLAP"}) {
    if (first.text(name) != other.text(name))
      throw InputError{fmt::format("its headers differ in {}", name)};
  }
}

// FILE_SIZE is what the recorder was asked for, so a recording's last file has less.
FoundArray locate(const std::string& path, const std::string&, Allowance) {
  const File file = File::open(path, O_RDONLY);
  const std::optional<Cards> first = header_at(file, 0);
  if (!first) throw InputError{"it is not a DADA file: its header lacks HDR_SIZE"};
  const Voltages voltages = voltages_in(*first);
  const int64_t frame_bytes = voltages.frame_bytes();
  const int64_t overlap = first->count("OBS_OVERLAP", 0, 0);
  if (overlap % frame_bytes != 0) throw InputError{"its OBS_OVERLAP isn't whole samples"};
  FoundArray found{voltages.header(0)};
  std::vector<Capture> captures;
  int64_t& frames = found.header.shape[0];
  double expected = -1;  // OBS_OFFSET, if there is no gap
  for (int64_t at = 0; at < file.size();) {
    const std::optional<Cards> cards = header_at(file, at);
    if (!cards)
      throw InputError{"it is longer than it says: no header follows its FILE_SIZE bytes"};
    require_same_samples(*first, *cards);
    at += cards->count("HDR_SIZE", 1);
    const int64_t stated = cards->count("FILE_SIZE", 0, 0);
    const int64_t bytes = std::min(stated > 0 ? stated : kMaxElements, file.size() - at);
    const bool is_last = at + bytes == file.size();
    if (bytes % frame_bytes != 0 && !is_last) throw InputError{"its FILE_SIZE isn't whole samples"};
    if (bytes % frame_bytes != 0)
      found.ragged_end =
          fmt::format("its last frame has {} of {} bytes", bytes % frame_bytes, frame_bytes);
    const double offset = cards->number("OBS_OFFSET").value_or(0);
    if (offset != expected)
      captures.push_back({static_cast<double>(frames), found.header.meta.number("center_frequency"),
                          start_of(*cards, voltages)});
    const int64_t kept =
        round_down(is_last ? bytes : std::max<int64_t>(bytes - overlap, 0), frame_bytes);
    found.parts.push_back({path, at, kept});
    frames += kept / frame_bytes;
    expected = offset + static_cast<double>(kept);
    at += bytes;
  }
  found.header.overlap = std::min(overlap / frame_bytes, frames);
  found.header.meta.set_captures(std::move(captures));
  fits::adopt_source(*first, found.header.meta);
  for (const char* name : {"TELESCOPE", "INSTRUMENT", "RECEIVER", "FREQ", "BW"}) {
    if (first->has(name)) found.header.meta.facts[name] = first->values().at(name);
  }
  return found;
}

}  // namespace

Format dada_format() {
  return {.name = "dada",
          .extensions = {".dada"},
          .read_header = nullptr,
          .written_as = nullptr,
          .make_sink = nullptr,
          .locate = locate};
}

}  // namespace flowrun
