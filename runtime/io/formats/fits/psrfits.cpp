// PSRFITS search data: a table whose every row has a run of spectra, and each channel's scale.
#include <bit>
#include <cmath>

#include "runtime/base/scratch.hpp"
#include "runtime/base/text.hpp"
#include "runtime/expr/codec.hpp"
#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/fits/hdu.hpp"

namespace flowrun::fits {
namespace {

// Earlier samples are in a byte's higher bits.
template <int kBits, bool kSigned>
void spread(const u8* __restrict from, int64_t bytes, u8* __restrict to) {
  constexpr int kInAByte = 8 / kBits;
  for (int64_t k = 0; k < bytes; ++k) {
    for (int place = 0; place < kInAByte; ++place) {
      to[k * kInAByte + place] =
          static_cast<u8>(codec::Packed<kBits, kSigned>::unpack(from[k], kInAByte - 1 - place));
    }
  }
}

// Of each sample of a spectrum.
struct Scaling {
  template <class Codec>
  void apply(const u8* __restrict from, int64_t spectra, f32* __restrict to) const {
    const int64_t width = std::ssize(scales);
    for (int64_t first = 0; first < spectra * width; first += width) {
      for (int64_t k = 0; k < width; ++k) {
        const auto stored = static_cast<f32>(codec::load<Codec, true>(from, first + k));
        to[first + k] = ((stored - zero) * scales[k] + offsets[k]) * weights[k];
      }
    }
  }

  f32 zero;
  std::vector<f32> scales, offsets, weights;
};

class Subints {
 public:
  explicit Subints(const Hdu& table)
      : offset_{table.offset},
        row_bytes_{table.cards.count("NAXIS1", 1)},
        rows_{table.cards.count("NAXIS2", 0)},
        spectra_{table.cards.count("NSBLK", 1)},
        products_{table.cards.count("NPOL", 1)},
        channels_{table.cards.count("NCHAN", 1)},
        bits_{table.cards.count("NBITS", 1)},
        is_signed_{table.cards.number("SIGNINT") == 1},
        zero_{static_cast<f32>(table.cards.number("ZERO_OFF").value_or(0))},
        columns_{columns_of(table)} {
    if (bits_ > 32 || !std::has_single_bit(static_cast<u64>(bits_)) || (bits_ == 1 && is_signed_))
      throw InputError{fmt::format("it has samples of {} bits, which flowrun doesn't read", bits_)};
    if (!columns_.contains("DATA") || data().type_in_heap != 0 ||
        8 * data().bytes() != times(times(spectra_, width()), bits_))
      throw InputError{"its header contradicts itself: DATA doesn't hold NSBLK spectra"};
    if (bits_ == 32 && data().type != 'E' && data().type != 'B')
      throw InputError{"it has integer samples of 32 bits, which flowrun doesn't read"};
    for (const char* name : {"DAT_SCL", "DAT_OFFS", "DAT_WTS", "DAT_FREQ"}) {
      if (!columns_.contains(name)) continue;
      const Column& column = columns_.at(name);
      if ((column.count != channels_ && column.count != width()) ||
          (column.type != 'E' && column.type != 'D'))
        throw InputError{fmt::format("its {} doesn't hold a float for each channel", name)};
    }
    // The last row may be filled up.
    const double stated = table.cards.number("NSTOT").value_or(0);
    length_ = times(rows_, spectra_);
    if (stated > static_cast<double>(std::max<int64_t>(length_ - spectra_, 0)) &&
        stated < static_cast<double>(length_))
      length_ = static_cast<int64_t>(stated);
  }

  Shape shape() const {
    return products_ == 1 ? Shape{length_, channels_} : Shape{length_, products_, channels_};
  }

  // flowrun's own narrow types have their first sample in the lowest bits, so these become bytes.
  DType stored_type() const {
    if (bits_ == 32) return DType::float32;
    const bool is_signed = is_signed_ || (bits_ == 16 && data().type == 'I');
    return dtype_of(is_signed ? Kind::signed_int : Kind::unsigned_int, bits_ == 16 ? 16 : 8);
  }

  FoundArray as_stored(const std::string& path, const Metadata& meta) const {
    FoundArray found{{stored_type(), bits_ > 8, shape(), meta}};
    if (bits_ < 8 && length_ > 0) {
      found.stored = tiles(path, stored_type(), &Subints::read_samples);
      return found;
    }
    found.parts = {{path, offset_, 0}};
    for (int64_t first = 0; first < length_; first += spectra_) {
      found.parts.push_back({path, place_of(first / spectra_, data()),
                             std::min(spectra_, length_ - first) * width() * bits_ / 8});
    }
    return found;
  }

  FoundArray scaled(const std::string& path, const Metadata& meta) const {
    FoundArray found{{DType::float32, false, shape(), meta}};
    if (length_ > 0) found.stored = tiles(path, DType::float32, &Subints::read_values);
    return found;
  }

  void describe_time(const File& file, const Cards& cards, std::optional<double> day,
                     Metadata& meta) const {
    const double interval = cards.number("TBIN").value_or(0);
    meta.adopt("tsamp", interval, shape().size());
    if (!day || interval <= 0) return;
    const double row_seconds = interval * static_cast<double>(spectra_);
    // Each row gives the time of its middle, so rows that were dropped show as gaps.
    std::vector<Capture> captures;
    double expected = cards.number("NSUBOFFS").value_or(0);
    for (int64_t row = 0; row < rows_; ++row) {
      const double middle =
          columns_.contains("OFFS_SUB") ? numbers<f64>(file, row, "OFFS_SUB", 1, 0)[0] : 0;
      const double rows_before = middle > 0 ? std::round(middle / row_seconds - 0.5) : expected;
      if (row == 0 || rows_before != expected) {
        captures.push_back({.at = static_cast<double>(row * spectra_),
                            .tstart = *day + rows_before * row_seconds / 86400});
      }
      expected = rows_before + 1;
    }
    if (!captures.empty()) meta.set_captures(std::move(captures));
  }

  // Evenly spaced ones are stated as in a filterbank, and any others as a coordinate.
  void describe_channels(const File& file, const Cards& cards, Metadata& meta) const {
    if (rows_ == 0 || !columns_.contains("DAT_FREQ")) return;
    const size_t rank = shape().size();
    const std::vector<f64> centres = numbers<f64>(file, 0, "DAT_FREQ", channels_, 0);
    const auto is_step = [&](double step) {
      for (int64_t k = 0; k < channels_; ++k) {
        const double error = centres[0] + static_cast<double>(k) * step - centres[k];
        if (!(std::abs(error) <= 0x1p-22 * std::abs(centres[0] + centres.back()))) return false;
      }
      return step != 0;
    };
    const double fitted = (centres.back() - centres[0]) / static_cast<double>(channels_ - 1);
    for (const double step : {cards.number("CHAN_BW").value_or(0), fitted}) {
      if (!is_step(step)) continue;
      meta.adopt("fch1", centres[0], rank);
      return meta.adopt("foff", step, rank);
    }
    const Coordinate labels{DType::float64, {centres.begin(), centres.end()}, {{"units", "MHz"}}};
    meta.set_axis(rank - 1, {.dimension = {"frequency", std::make_shared<Coordinate>(labels)}});
  }

 private:
  using Read = void (Subints::*)(const File&, int64_t row, Range spectra, u8* to) const;

  int64_t width() const { return times(products_, channels_); }
  const Column& data() const { return columns_.at("DATA"); }
  int64_t place_of(int64_t row, const Column& column) const {
    return offset_ + row * row_bytes_ + column.offset;
  }

  // A column with one for each channel serves every polarisation.
  template <class Float>
  std::vector<Float> numbers(const File& file, int64_t row, const std::string& name, int64_t count,
                             Float fallback) const {
    std::vector<Float> all(count, fallback);
    if (!columns_.contains(name)) return all;
    const Column& column = columns_.at(name);
    if (column.type != 'E' && column.type != 'D') return all;
    const std::string field = bytes_at(file, place_of(row, column), column.bytes());
    const u8* stored = as_bytes(field).data();
    const int64_t own = std::min(count, column.count);
    for (int64_t k = 0; k < own; ++k) {
      all[k] =
          static_cast<Float>(column.type == 'E' ? codec::load<codec::float32, true>(stored, k)
                                                : codec::load<codec::float64, true>(stored, k));
    }
    for (int64_t k = own; k < count; ++k) all[k] = all[k - own];
    return all;
  }

  void read_samples(const File& file, int64_t row, Range spectra, u8* to) const {
    const Range bits{spectra.begin * width() * bits_, spectra.end * width() * bits_};
    const int64_t offset = place_of(row, data()) + bits.begin / 8;
    const auto bytes = static_cast<size_t>(bits.rounded_out(8).size() / 8);
    if (bits_ >= 8) return file.read_at(offset, {to, bytes});
    const Scratch<u8> packed{bytes};
    const Scratch<u8> samples{bytes * 8 / bits_};
    file.read_at(offset, {packed.data(), bytes});
    const auto unpack = bits_ == 1   ? spread<1, false>
                        : bits_ == 2 ? (is_signed_ ? spread<2, true> : spread<2, false>)
                                     : (is_signed_ ? spread<4, true> : spread<4, false>);
    unpack(packed.data(), static_cast<int64_t>(bytes), samples.data());
    std::copy_n(samples.data() + bits.begin % 8 / bits_, bits.size() / bits_, to);
  }

  void read_values(const File& file, int64_t row, Range spectra, u8* to) const {
    const Scaling scaling{zero_, numbers<f32>(file, row, "DAT_SCL", width(), 1),
                          numbers<f32>(file, row, "DAT_OFFS", width(), 0),
                          numbers<f32>(file, row, "DAT_WTS", width(), 1)};
    const DType type = stored_type();
    const auto apply = type == DType::uint8    ? &Scaling::apply<codec::uint8>
                       : type == DType::int8   ? &Scaling::apply<codec::int8>
                       : type == DType::int16  ? &Scaling::apply<codec::int16>
                       : type == DType::uint16 ? &Scaling::apply<codec::uint16>
                                               : &Scaling::apply<codec::float32>;
    const Scratch<u8> samples(bytes_of(type, spectra.size() * width()));
    read_samples(file, row, spectra, samples.data());
    (scaling.*apply)(samples.data(), spectra.size(), reinterpret_cast<f32*>(to));
  }

  std::shared_ptr<StoredArray> tiles(const std::string& path, DType dtype, Read read) const {
    constexpr int64_t kSpectraWorthTheScales = 64;
    Tiling grid{shape(), shape(), bytes_of(dtype, 1)};
    const int64_t frame_bytes = width() * grid.item_bytes;
    const int64_t depth = grid.tile[0] =
        std::min(length_, std::max(MiB / frame_bytes, kSpectraWorthTheScales));
    const auto make = [=, *this](const File& file, const Shape& origin, Bytes to) {
      const int64_t end = std::min(origin[0] + depth, length_);
      for (int64_t at = origin[0]; at < end; at = round_down(at, spectra_) + spectra_) {
        const int64_t start = round_down(at, spectra_);
        (this->*read)(file, at / spectra_, {at - start, std::min(spectra_, end - start)},
                      &to[(at - origin[0]) * frame_bytes]);
      }
    };
    return std::make_shared<StoredArray>(made_from(path, grid, make));
  }

  int64_t offset_;
  int64_t row_bytes_;
  int64_t rows_;
  int64_t spectra_;   // in a row
  int64_t products_;  // of the polarisations
  int64_t channels_;
  int64_t bits_;
  bool is_signed_;
  f32 zero_;
  std::map<std::string, Column> columns_;
  int64_t length_ = 0;
};

}  // namespace

FoundArray search_data(const File& file, const Cards& primary, const Hdu& table) {
  if (const std::string mode = primary.text("OBS_MODE"); mode != "SEARCH" && mode != "SRCH") {
    throw InputError{fmt::format(
        "its OBS_MODE is {:?}, and of PSRFITS flowrun reads only search data, not folded; {}", mode,
        kReadInPython)};
  }
  const Subints subints{table};
  Metadata meta;
  adopt_source(primary, meta);
  for (const char* name : {"TELESCOP", "OBSERVER", "FRONTEND", "BACKEND", "PROJID"}) {
    if (primary.has(name)) meta.facts[name] = primary.text(name);
  }
  if (table.cards.has("POL_TYPE")) meta.facts["POL_TYPE"] = table.cards.text("POL_TYPE");
  subints.describe_time(file, table.cards, start_day(primary), meta);
  subints.describe_channels(file, table.cards, meta);
  FoundArray found = subints.as_stored(file.name(), meta);
  found.unpacked = [=, path = file.name()] { return subints.scaled(path, meta); };
  return found;
}

}  // namespace flowrun::fits
