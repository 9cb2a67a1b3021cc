// GUPPI's raw voltages: blocks that each have cards, and then one channel's samples after
// another's.
#include <fcntl.h>

#include <cmath>

#include "runtime/base/scratch.hpp"
#include "runtime/base/text.hpp"
#include "runtime/io/formats/fits/cards.hpp"
#include "runtime/io/formats/voltages.hpp"

namespace flowrun {
namespace {

constexpr int64_t kDirectAlignment = 512;

using fits::Cards;

// None if the file ends first.
std::optional<Cards> cards_at(const File& file, int64_t offset) {
  const BytesUpTo next = bytes_from(file, offset);
  Cards cards;
  for (std::string some; !(some = next(fits::kBlockBytes)).empty();) {
    if (cards.add(some)) return cards;
  }
  return std::nullopt;
}

// NPOL counts real and imaginary parts. As for baseband, a lone channel has real samples.
Voltages voltages_in(const Cards& cards) {
  const int64_t channels = cards.count("OBSNCHAN", 1);
  const int64_t parts = cards.count("NPOL", 1);
  if (parts == 2 && channels > 1 && (cards.has("NANTS") || cards.has("PIPERBLK")))
    throw InputError{
        "its NPOL of 2 is one polarisation to GUPPI, and two to the recorder of an array"};
  if (cards.number("NANTS") > 1)
    throw InputError{"it holds several antennas (NANTS), which flowrun doesn't read"};
  if (parts > 4 || parts == 3)
    throw InputError{fmt::format("its NPOL is {}, not 1, 2 or 4", parts)};
  const std::string packets = cards.text("PKTFMT");
  if (packets == "VDIF") throw InputError{fmt::format("its blocks hold VDIF; {}", kReadInPython)};
  return {.dtype = voltage_type(cards.count("NBITS", 1, 8), channels > 1),
          .polarisations = channels > 1 ? ceil_div(parts, 2) : parts,
          .channels = channels,
          .seconds = cards.number("TBIN").value_or(0),
          .centre_mhz = cards.number("OBSFREQ"),
          .bandwidth_mhz = cards.number("OBSBW")};
}

// Each block but the first starts with the last `overlap` frames of the one before.
struct Blocks {
  int64_t fresh() const { return frames - overlap; }
  int64_t length() const { return offsets.empty() ? 0 : std::ssize(offsets) * fresh() + overlap; }

  void read(const File& file, Range wanted, u8* to) const {
    for (int64_t at = wanted.begin; at < wanted.end;) {
      const int64_t block = std::max<int64_t>(at - overlap, 0) / fresh();
      const int64_t first = at - block * fresh();
      const int64_t count = std::min(wanted.end - at, frames - first);
      read_run(file, offsets[block], first, count,
               to + (at - wanted.begin) * voltages.frame_bytes());
      at += count;
    }
  }

  void read_run(const File& file, int64_t offset, int64_t first, int64_t count, u8* to) const {
    const int64_t runs = is_time_first ? 1 : voltages.channels;
    const int64_t step = voltages.frame_bytes() / runs;
    const auto size = static_cast<size_t>(count * voltages.frame_bytes());
    const Scratch<u8> stored{size};
    for (int64_t k = 0; k < runs; ++k)
      file.read_at(offset + (k * frames + first) * step,
                   {stored.data() + k * count * step, size / runs});
    const TileCodec transpose{
        .kind = TileCodec::Kind::transpose,
        .item_bytes = bytes_of(voltages.dtype, 1),
        .shape = is_time_first ? Shape{count, voltages.polarisations, voltages.channels}
                               : Shape{count * voltages.polarisations, voltages.channels},
        .order = is_time_first ? Shape{0, 2, 1} : Shape{1, 0}};
    decode_up_to(transpose, {stored.data(), size}, {to, size});
  }

  Voltages voltages;
  int64_t frames;  // in each
  int64_t overlap;
  bool is_time_first;
  std::vector<int64_t> offsets{};
};

void require_same_samples(const Cards& first, const Cards& other) {
  for (const char* name :
       {"BLOCSIZE", "OBSNCHAN", "NPOL", "NBITS", "OVERLAP", "TBIN", "OBSFREQ", "PKTFMT"}) {
    if (first.text(name) != other.text(name))
      throw InputError{fmt::format("its blocks differ in {}", name)};
  }
}

// PKTIDX counts packets without the overlap, so blocks that were dropped show as gaps.
std::vector<Capture> captures_of(const Cards& cards, const Blocks& blocks,
                                 std::span<const double> packets) {
  const Voltages& voltages = blocks.voltages;
  const std::optional<double> day = fits::start_day(cards);
  const auto fresh = static_cast<double>(blocks.fresh());
  const double in_a_block = cards.number("PIPERBLK")
                                .value_or(fresh * static_cast<double>(voltages.frame_bytes()) /
                                          cards.number("PKTSIZE").value_or(0));
  if (!day || packets.empty() || !std::isfinite(in_a_block) || in_a_block <= 0) return {{}};
  std::vector<Capture> captures;
  for (size_t k = 0; k < packets.size(); ++k) {
    if (k > 0 && std::round((packets[k] - packets[k - 1]) / in_a_block) == 1) continue;
    const double skipped = k == 0 ? 0 : static_cast<double>(blocks.overlap);
    const double seconds = (packets[k] / in_a_block * fresh + skipped) * voltages.seconds;
    captures.push_back(
        {.at = static_cast<double>(k) * fresh + skipped, .tstart = *day + seconds / 86400});
  }
  return captures;
}

StoredArray in_tiles(const std::string& path, const Blocks& blocks, const Shape& shape) {
  constexpr int64_t kReadWorthACall = 4 * KiB;
  const int64_t frame_bytes = blocks.voltages.frame_bytes();
  const int64_t bytes =
      std::clamp(times(blocks.voltages.channels, kReadWorthACall), 512 * KiB, 16 * MiB);
  Tiling grid{shape, shape, bytes_of(blocks.voltages.dtype, 1)};
  const int64_t depth = grid.tile[0] = std::clamp<int64_t>(bytes / frame_bytes, 1, shape[0]);
  StoredArray array = made_from(path, grid, [=](const File& file, const Shape& origin, Bytes to) {
    blocks.read(file, {origin[0], std::min(origin[0] + depth, blocks.length())}, to.data());
  });
  array.index_bytes = 8 * std::ssize(blocks.offsets);
  return array;
}

FoundArray locate(const std::string& path, const std::string&, Allowance) {
  const File file = File::open(path, O_RDONLY);
  const std::optional<Cards> first = cards_at(file, 0);
  if (!first) throw InputError{"it is truncated: it ends within its header"};
  const int64_t bytes = first->count("BLOCSIZE", 1);
  const Voltages voltages = voltages_in(*first);
  Blocks blocks{voltages, bytes / voltages.frame_bytes(), first->count("OVERLAP", 0, 0),
                first->text("PKTFMT") == "SIMPLE"};
  if (bytes % voltages.frame_bytes() != 0 || blocks.fresh() < 1)
    throw InputError{
        "its header contradicts itself: BLOCSIZE isn't whole samples, or OVERLAP fills it"};
  const int64_t alignment = first->number("DIRECTIO").value_or(0) != 0 ? kDirectAlignment : 1;
  std::vector<double> packets;
  std::string ragged_end;
  for (int64_t at = 0; at < file.size();) {
    const std::optional<Cards> cards = cards_at(file, at);
    const int64_t offset = at + (cards ? round_up(cards->bytes(), alignment) : 0);
    if (!cards || offset + bytes > file.size()) {
      ragged_end = fmt::format("it ends within its block {}", blocks.offsets.size() + 1);
      break;
    }
    require_same_samples(*first, *cards);
    blocks.offsets.push_back(offset);
    packets.push_back(cards->number("PKTIDX").value_or(0));
    at = offset + bytes;
    // Not every writer fills the samples up as it does the cards.
    if (bytes_from(file, at)(1) <= " ") at = offset + round_up(bytes, alignment);
  }
  FoundArray found{voltages.header(blocks.length())};
  found.ragged_end = ragged_end;
  found.header.overlap = std::min(blocks.overlap, blocks.length());
  found.header.meta.set_captures(captures_of(*first, blocks, packets));
  fits::adopt_source(*first, found.header.meta);
  for (const char* name : {"TELESCOP", "OBSERVER", "FRONTEND", "BACKEND", "PROJID", "FD_POLN"}) {
    if (first->has(name)) found.header.meta.facts[name] = first->text(name);
  }
  if (blocks.length() > 0)
    found.stored = std::make_shared<StoredArray>(in_tiles(path, blocks, found.header.shape));
  return found;
}

}  // namespace

// Its extension is raw data's, so `format_of_file` knows it by its cards.
Format guppi_format() {
  return {.name = "guppi",
          .extensions = {},
          .read_header = nullptr,
          .written_as = nullptr,
          .make_sink = nullptr,
          .locate = locate};
}

}  // namespace flowrun
