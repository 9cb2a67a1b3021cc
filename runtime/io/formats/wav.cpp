// RIFF, RIFX and RF64 sound. libsndfile decodes whatever isn't plain samples.
#include <fcntl.h>

#include <bit>
#include <cmath>

#include "runtime/base/text.hpp"
#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/file_sink.hpp"
#include "runtime/io/formats/riff.hpp"
#include "runtime/io/formats/sndfile.hpp"

namespace flowrun {
namespace {

constexpr u16 kIntegers = 1;
constexpr u16 kFloats = 3;
constexpr u16 kExtensible = 0xfffe;

// The last bytes of the GUIDs that stand for plain tags, and for ambisonic sound.
bool stands_for_tag(std::string_view guid) {
  using namespace std::string_view_literals;
  return guid.ends_with("\x80\0\0\xaa\0\x38\x9b\x71"sv) ||
         guid.ends_with("\x86\x44\xc8\xc1\xca\0\0\0"sv);
}

// The format chunk.
struct Encoding {
  explicit Encoding(const RiffChunks& chunks) {
    const std::string_view format = chunks.format;
    const auto field = [&](size_t at, auto type) {
      return from_bytes<decltype(type)>(format.substr(at), chunks.big_endian);
    };
    is_extensible = field(0, u16{}) == kExtensible && format.size() >= 40 &&
                    stands_for_tag(format.substr(24, 16));
    tag = is_extensible ? field(24, u32{}) : field(0, u16{});
    channels = field(2, u16{});
    rate = field(4, u32{});
    bits = field(14, u16{});
    frame_bytes = field(12, u16{});
    if (frame_bytes == 0) frame_bytes = channels * ceil_div(bits, 8);
  }

  // Only an extensible header says where a sample lies in a container with a byte to spare. Among
  // plain ones, 24 bits in 4 bytes are the top three, the low three or a float, by the writer.
  int sample_bytes() const {
    const int64_t bytes = channels == 0 ? 0 : frame_bytes / channels;
    const bool fits = tag == kFloats              ? bits == 8 * bytes && (bits == 32 || bits == 64)
                      : is_extensible && bits > 8 ? bits <= 8 * bytes
                                                  : ceil_div(bits, 8) == bytes;
    if (fits && bytes > 0 && bytes <= 8 && bytes * channels == frame_bytes)
      return static_cast<int>(bytes);
    throw InputError{
        fmt::format("its header contradicts itself: {} channels of {} bits in frames of {} bytes",
                    channels, bits, frame_bytes)};
  }

  bool is_extensible;
  int64_t tag, channels, rate, bits, frame_bytes;
};

Header header_of(const RiffChunks& chunks) {
  const Encoding encoding{chunks};
  const int64_t frame_bytes = encoding.frame_bytes;
  Header header{DType::int16, false, {0}};
  header.meta.adopt("sample_rate", encoding.rate, 1);
  header.meta.wav_dtype = name_of(header.dtype);
  header.encoded = encoding.tag != kIntegers && encoding.tag != kFloats;
  if (header.encoded) return header;

  const int bytes = encoding.sample_bytes();
  const bool is_packed = !std::has_single_bit(static_cast<unsigned>(bytes));
  header.dtype = bytes == 1 || is_packed
                     ? DType::uint8
                     : dtype_of(encoding.tag == kFloats ? Kind::real : Kind::signed_int, 8 * bytes);
  header.swapped = chunks.big_endian && bytes > 1;
  header.meta.wav_dtype = !is_packed ? name_of(header.dtype) : bytes == 3 ? "int24" : "int64";
  header.length = chunks.length(frame_bytes);
  header.shape = {chunks.data_bytes / frame_bytes};
  if (encoding.channels > 1) header.shape.push_back(encoding.channels);
  if (is_packed) {
    header.packing = bytes == 3 ? Packing::int24 : Packing::wide;
    header.shape.push_back(bytes);
  }
  header.padding = frame_bytes % 2;
  if (header.length == Header::Length::to_the_end) return header;
  // Some writers count the byte that makes a chunk's size even.
  const int64_t left = chunks.data_bytes % frame_bytes;
  if (header.length == Header::Length::stated &&
      left > (chunks.data_bytes % 2 == 0 ? header.padding : 0)) {
    throw InputError{fmt::format("its {} bytes of samples don't make whole frames of {} bytes",
                                 chunks.data_bytes, frame_bytes)};
  }
  header.is_trailer = [chunks, left](const BytesUpTo& rest) {
    rest(left);
    return chunks.is_trailer(rest);
  };
  return header;
}

Header read_header(const NextBytes& next) { return header_of(read_riff_chunks(next)); }

FoundArray locate_encoded(const std::string& path, const std::string&, Allowance) {
  const File file = File::open(path, O_RDONLY);
  const RiffChunks chunks = read_riff_chunks(bytes_from_start(file));
  const int64_t end = chunks.data_offset + chunks.data_bytes;
  if (chunks.length(std::max<int64_t>(1, Encoding{chunks}.frame_bytes)) !=
      Header::Length::to_the_end) {
    if (end > file.size())
      throw InputError{"it is truncated: its header promises more samples than there are"};
    if (!chunks.is_trailer(bytes_from(file, end))) throw InputError{"it is longer than it says"};
  } else if (chunks.data_bytes == 0) {
    throw InputError{"it was never finished: its header promises no samples"};
  }
  FoundArray located = locate_with_sndfile(path);
  located.header.meta = header_of(chunks).meta;
  return located;
}

std::string chunk(std::string_view name, const std::string& body) {
  return std::string{name} + to_bytes<u32>(body.size()) + body;
}

std::string format_chunk(const ArrayInfo& array) {
  const size_t rank = array.frame.size() - (array.packing == Packing::int24 ? 1 : 0);
  const int64_t channels = rank == 0 ? 1 : array.frame[0];
  if (rank > 1 || array.frame_bytes() > UINT16_MAX)
    throw InputError{"a .wav file's frames are scalars, or [channels] of less than 64 KiB"};
  const std::optional<double> rate = array.meta.number("sample_rate");
  if (!rate) throw InputError{"a .wav file needs a rate; add meta: {sample_rate: 48000}"};
  const double whole = std::round(*rate);
  if (std::abs(whole - *rate) > 1e-9 * *rate || whole > kNoRiffSize) {
    throw InputError{fmt::format(
        "a .wav file's rate is a 32-bit whole number, not {}; set one with meta: {{sample_rate: "
        "{}}}",
        *rate, std::clamp<double>(whole, 1, kNoRiffSize))};
  }
  const bool floats = is_inexact(array.dtype);
  return chunk(
      "fmt ",
      to_bytes(floats ? kFloats : kIntegers) + to_bytes<u16>(channels) +
          to_bytes(static_cast<u32>(whole)) +
          to_bytes(static_cast<u32>(std::min<double>(whole * array.frame_bytes(), kNoRiffSize))) +
          to_bytes<u16>(array.frame_bytes()) + to_bytes<u16>(8 * array.frame_bytes() / channels) +
          std::string(floats ? 2 : 0, 0));
}

// A file that may pass 4 GiB starts with room for RF64's sizes. Without `frames`, it is endless.
std::string header_bytes(const ArrayInfo& array, std::optional<int64_t> frames, int64_t alignment) {
  constexpr int64_t kLongSizes = 28;
  const auto size = [&](int64_t value) {
    return to_bytes<u32>(frames ? std::min(value, kNoRiffSize) : kNoRiffSize);
  };
  std::string chunks = format_chunk(array);
  if (is_inexact(array.dtype)) chunks += chunk("fact", size(frames.value_or(0)));
  const bool has_room = !array.frames || array.known_bytes() > 2 * GiB;
  int64_t offset = 12 + (has_room ? 8 + kLongSizes : 0) + std::ssize(chunks) + 8;
  if (offset % alignment != 0) {
    const int64_t aligned = round_up(offset + 8, alignment);
    chunks += chunk("JUNK", std::string(aligned - offset - 8, 0));
    offset = aligned;
  }
  const int64_t data = frames.value_or(0) * array.frame_bytes();
  const int64_t riff = offset - 8 + round_up(data, 2);
  if (riff < kNoRiffSize) {
    return "RIFF" + size(riff) + "WAVE" +
           (has_room ? chunk("JUNK", std::string(kLongSizes, 0)) : "") + chunks + "data" +
           size(data);
  }
  return "RF64" + size(kNoRiffSize) + "WAVE" +
         chunk("ds64", to_bytes(riff) + to_bytes(data) + to_bytes(*frames) + to_bytes<u32>(0)) +
         chunks + "data" + size(kNoRiffSize);
}

std::shared_ptr<Sink> make_sink(OutputFile file, const ArrayInfo& array, IoMode mode) {
  const bool endless = !array.frames && !file.can_rewrite_header();
  const auto header = [=](int64_t frames, int64_t alignment) {
    return header_bytes(array, endless ? std::nullopt : std::optional{frames}, alignment);
  };
  const auto make_even = [=](int64_t bytes, int64_t, const BinarySink::Append& append) {
    append(std::string(endless ? 0 : bytes % 2, '\0'));
  };
  return std::make_shared<BinarySink>(std::move(file), array, mode, header, make_even);
}

DType written_as(DType dtype) {
  using enum DType;
  if (std::ranges::count(std::array{uint8, int16, int32, int64, float32, float64}, dtype) > 0)
    return dtype;
  throw InputError{fmt::format(
      "a .wav file can't hold {}; set dtype to uint8, int16, int24, int32, float32 or float64",
      name_of(dtype))};
}

bool keeps(const std::string& name) { return name == "sample_rate" || name == "tsamp"; }

}  // namespace

Format wav_format() {
  return {"wav", {".wav", ".rf64"}, read_header, written_as, make_sink, keeps, locate_encoded};
}

}  // namespace flowrun
