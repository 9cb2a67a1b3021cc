// RIFF, RIFX and RF64 sound. The chunks are walked here, because libsndfile doesn't tell where the
// samples lie, and accepts a truncated file. It decodes whatever isn't plain samples.
#include <fcntl.h>

#include <cmath>

#include "runtime/base/text.hpp"
#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/file_sink.hpp"
#include "runtime/io/formats/sndfile.hpp"

namespace flowrun {
namespace {

constexpr u16 kIntegers = 1;
constexpr u16 kFloats = 3;
constexpr u16 kExtensible = 0xfffe;
constexpr int64_t kNoSize = 0xffffffff;
constexpr int64_t kLongestHeader = 64 * MiB;

// The chunks that come before the samples.
struct Chunks {
  bool big_endian = false;
  std::string format{};
  int64_t file_bytes = 0;
  int64_t data_offset = 0;
  int64_t data_bytes = 0;
};

Chunks read_chunks(const NextBytes& next) {
  const std::string start = next(12);
  const std::string kind = start.substr(0, 4);
  const bool is_long = kind == "RF64" || kind == "BW64";
  if (!start.ends_with("WAVE") || (!is_long && kind != "RIFF" && kind != "RIFX"))
    throw InputError{"it is not a .wav file"};
  Chunks chunks{.big_endian = kind == "RIFX", .data_offset = 12};
  chunks.file_bytes = 8 + int64_t{from_bytes<u32>(start.substr(4), chunks.big_endian)};
  std::string long_sizes;
  for (;;) {
    const std::string head = next(8);
    chunks.data_offset += 8;
    chunks.data_bytes = from_bytes<u32>(head.substr(4), chunks.big_endian);
    if (head.starts_with("data")) break;
    const int64_t size = round_up(chunks.data_bytes, 2);
    if ((chunks.data_offset += size) > kLongestHeader)
      throw InputError{fmt::format("its header is longer than {}", size_text(kLongestHeader))};
    for (int64_t at = 0; at < size; at += 64 * KiB) {
      const std::string piece = next(std::min(64 * KiB, size - at));
      if (at == 0 && head.starts_with("fmt ")) chunks.format = piece;
      if (at == 0 && head.starts_with("ds64")) long_sizes = piece;
    }
  }
  if (chunks.format.size() < 16) throw InputError{"it has no format chunk before its samples"};
  if (!is_long) return chunks;
  if (long_sizes.size() < 16) throw InputError{"it is RF64, but lacks the chunk with its sizes"};
  chunks.file_bytes = 8 + std::min<u64>(from_bytes<u64>(long_sizes), kMaxElements);
  if (chunks.data_bytes == kNoSize)
    chunks.data_bytes = std::min<u64>(from_bytes<u64>(long_sizes.substr(8)), kMaxElements);
  return chunks;
}

// Writers that can't go back to their header leave 0, all ones or about 2 GiB there.
Header::Length length_of(const Chunks& chunks) {
  const int64_t size = chunks.data_bytes;
  const bool unfinished = chunks.file_bytes <= chunks.data_offset || chunks.file_bytes > kNoSize;
  if (size == kNoSize || (size == 0 && unfinished)) return Header::Length::to_the_end;
  return size > 2 * GiB - 64 * KiB && size <= 2 * GiB ? Header::Length::stated_unless_piped
                                                      : Header::Length::stated;
}

Header header_of(const Chunks& chunks) {
  const std::string_view format = chunks.format;
  const auto field = [&](size_t at) {
    return from_bytes<u16>(format.substr(at), chunks.big_endian);
  };
  const bool extensible = field(0) == kExtensible && format.size() >= 28;
  const u32 tag = extensible ? from_bytes<u32>(format.substr(24), chunks.big_endian) : field(0);
  const int channels = field(2);
  const int frame_bytes = field(12);
  Header header{DType::int16, false, {0}};
  header.meta.adopt("sample_rate", int64_t{from_bytes<u32>(format.substr(4), chunks.big_endian)},
                    1);
  header.meta.wav_dtype = name_of(header.dtype);
  header.encoded = tag != kIntegers && tag != kFloats;
  if (header.encoded) return header;

  const int bytes = channels == 0 ? 0 : frame_bytes / channels;
  const bool exists = bytes == 4 || bytes == 8 || (tag == kIntegers && bytes > 0 && bytes < 4);
  if (!exists || bytes * channels != frame_bytes || field(14) > 8 * bytes) {
    throw InputError{
        fmt::format("its header contradicts itself: {} channels of {} bits in frames of {} bytes",
                    channels, field(14), frame_bytes)};
  }
  header.dtype = bytes == 1 || bytes == 3
                     ? DType::uint8
                     : dtype_of(tag == kFloats ? Kind::real : Kind::signed_int, 8 * bytes);
  header.swapped = chunks.big_endian && bytes > 1;
  header.meta.wav_dtype = bytes == 3 ? "int24" : name_of(header.dtype);
  header.length = length_of(chunks);
  header.shape = {chunks.data_bytes / frame_bytes};
  if (channels > 1) header.shape.push_back(channels);
  if (bytes == 3) {
    header.packing = Packing::int24;
    header.shape.push_back(3);
  }
  if (header.length == Header::Length::to_the_end) return header;
  if (header.length == Header::Length::stated && chunks.data_bytes % frame_bytes != 0) {
    throw InputError{fmt::format("its {} bytes of samples don't make whole frames of {} bytes",
                                 chunks.data_bytes, frame_bytes)};
  }
  // Later chunks may follow, and a tag that a music player appended.
  constexpr int64_t kPadAndTag = 1 + 128;
  header.trailer =
      std::max<int64_t>(0, chunks.file_bytes - chunks.data_offset - chunks.data_bytes) + kPadAndTag;
  return header;
}

Header read_header(const NextBytes& next) { return header_of(read_chunks(next)); }

FoundArray locate_encoded(const std::string& path, const std::string&, Allowance) {
  const File file = File::open(path, O_RDONLY);
  const Chunks chunks = read_chunks(bytes_from_start(file));
  if (length_of(chunks) != Header::Length::to_the_end &&
      chunks.data_offset + chunks.data_bytes > file.size())
    throw InputError{"it is truncated: its header promises more samples than there are"};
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
  if (std::abs(whole - *rate) > 1e-9 * *rate || whole > kNoSize) {
    throw InputError{fmt::format(
        "a .wav file's rate is a 32-bit whole number, not {}; set one with meta: {{sample_rate: "
        "{}}}",
        *rate, std::clamp<double>(whole, 1, kNoSize))};
  }
  const bool floats = is_inexact(array.dtype);
  return chunk(
      "fmt ",
      to_bytes(floats ? kFloats : kIntegers) + to_bytes<u16>(channels) +
          to_bytes(static_cast<u32>(whole)) +
          to_bytes(static_cast<u32>(std::min<double>(whole * array.frame_bytes(), kNoSize))) +
          to_bytes<u16>(array.frame_bytes()) + to_bytes<u16>(8 * array.frame_bytes() / channels) +
          std::string(floats ? 2 : 0, 0));
}

// A file that may pass 4 GiB starts with room for RF64's sizes. Without `frames`, it is endless.
std::string header_bytes(const ArrayInfo& array, std::optional<int64_t> frames, int64_t alignment) {
  constexpr int64_t kLongSizes = 28;
  const auto size = [&](int64_t value) {
    return to_bytes<u32>(frames ? std::min(value, kNoSize) : kNoSize);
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
  if (riff < kNoSize) {
    return "RIFF" + size(riff) + "WAVE" +
           (has_room ? chunk("JUNK", std::string(kLongSizes, 0)) : "") + chunks + "data" +
           size(data);
  }
  return "RF64" + size(kNoSize) + "WAVE" +
         chunk("ds64", to_bytes(riff) + to_bytes(data) + to_bytes(*frames) + to_bytes<u32>(0)) +
         chunks + "data" + size(kNoSize);
}

std::shared_ptr<Sink> make_sink(OutputFile file, const ArrayInfo& array, IoMode mode) {
  const bool endless = !array.frames && !file.can_rewrite_header();
  const auto header = [=](int64_t frames, int64_t alignment) {
    return header_bytes(array, endless ? std::nullopt : std::optional{frames}, alignment);
  };
  return std::make_shared<BinarySink>(std::move(file), array, mode, header, !endless);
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
