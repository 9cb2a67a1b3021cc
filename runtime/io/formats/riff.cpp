#include "runtime/io/formats/riff.hpp"

#include "runtime/base/text.hpp"
#include "runtime/io/formats/bytes.hpp"

namespace flowrun {
namespace {

constexpr int64_t kLongestHeader = 64 * MiB;
constexpr int64_t kPiece = 64 * KiB;

bool starts_with_any(std::string_view bytes, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return bytes.starts_with(start); });
}

// A chunk of odd size is followed by a byte of padding, which some writers leave out.
std::string head_after(int64_t size, const std::function<std::string(size_t)>& next) {
  std::string head = next(8);
  const bool is_padded =
      size % 2 == 1 && !head.empty() &&
      !starts_with_any(head, {"fmt ", "data", "fact", "LIST", "id3 ", "ID3", "TAG"});
  return is_padded ? head.substr(1) + next(1) : head;
}

bool is_chunk_head(std::string_view head) {
  return head.size() == 8 &&
         std::ranges::all_of(head.substr(0, 4), [](char c) { return c >= ' ' && c <= '~'; }) &&
         !starts_with_any(head, {"RIFF", "RIFX", "RF64", "BW64", "data"});
}

// An ID3v2 tag gives its size in four bytes of seven bits.
int64_t id3_bytes(std::string_view start) {
  int64_t size = 0;
  for (const u8 byte : start.substr(6, 4)) size = size << 7 | (byte & 127);
  return 10 + size + ((start[5] & 16) != 0 ? 10 : 0);
}

}  // namespace

RiffChunks read_riff_chunks(const NextBytes& unlimited) {
  RiffChunks chunks;
  const NextBytes next = [&](size_t count) {
    chunks.data_offset += static_cast<int64_t>(count);
    return unlimited(count);
  };
  const auto first_piece_of = [&](int64_t size) {
    if (chunks.data_offset + size > kLongestHeader)
      throw InputError{fmt::format("its header is longer than {}", size_text(kLongestHeader))};
    std::string first = next(std::min(kPiece, size));
    for (int64_t at = kPiece; at < size; at += kPiece) next(std::min(kPiece, size - at));
    return first;
  };

  std::string start = next(12);
  if (start.starts_with("ID3") && id3_bytes(start) >= 12) {
    first_piece_of(id3_bytes(start) - 12);
    start = next(12);
  }
  const bool is_long = starts_with_any(start, {"RF64", "BW64"});
  if (!start.ends_with("WAVE") || (!is_long && !starts_with_any(start, {"RIFF", "RIFX"})))
    throw InputError{"it is not a .wav file"};
  chunks.big_endian = start.starts_with("RIFX");
  const int64_t riff_start = chunks.data_offset - 4;
  chunks.file_bytes = riff_start + from_bytes<u32>(start.substr(4), chunks.big_endian);

  std::string long_sizes;
  for (;;) {
    const std::string head = head_after(chunks.data_bytes, next);
    chunks.data_bytes = from_bytes<u32>(head.substr(4), chunks.big_endian);
    if (head.starts_with("data")) break;
    const std::string body = first_piece_of(chunks.data_bytes);
    if (head.starts_with("ds64")) long_sizes = body;
    if (!head.starts_with("fmt ")) continue;
    if (!chunks.format.empty() && body != chunks.format)
      throw InputError{"its header contradicts itself: it has two format chunks"};
    chunks.format = body;
  }
  if (chunks.format.size() < 16) throw InputError{"it has no format chunk before its samples"};
  if (!is_long) return chunks;

  if (long_sizes.size() < 16) throw InputError{"it is RF64, but lacks the chunk with its sizes"};
  chunks.file_bytes = riff_start + std::min<u64>(from_bytes<u64>(long_sizes), kMaxElements);
  const auto size = from_bytes<u64>(long_sizes.substr(8));
  if (chunks.data_bytes == kNoRiffSize || (size != 0 && size != UINT64_MAX))
    chunks.data_bytes = size == UINT64_MAX ? kNoRiffSize : std::min<u64>(size, kMaxElements);
  return chunks;
}

// Writers that can't go back to their header leave 0, all ones or about 2 GiB there.
Header::Length RiffChunks::length(int64_t frame_bytes) const {
  using enum Header::Length;
  constexpr int64_t kSox = 0x7ffff000;
  const int64_t after = file_bytes - data_offset - data_bytes;
  const bool fills_riff = file_bytes - 8 == kNoRiffSize || file_bytes - 8 == INT32_MAX;
  if (data_bytes == kNoRiffSize) return to_the_end;
  if (data_bytes == 0)
    return after <= 0 || fills_riff || file_bytes > kNoRiffSize ? to_the_end : stated;
  if (after > data_bytes % 2) return stated;
  if (data_bytes == round_down(kSox, frame_bytes)) return to_the_end;
  const bool is_placeholder =
      fills_riff || std::ranges::count(Shape{0x7fff0000, kSox, INT32_MAX, 2 * GiB}, data_bytes) > 0;
  if (is_placeholder && after <= 0 && data_bytes > GiB) return to_the_end;
  return data_bytes > 2 * GiB - 64 * KiB && data_bytes <= 2 * GiB ? stated_unless_piped : stated;
}

// Taggers append to a file without mending its size, so whole chunks and tags may lie past it.
bool RiffChunks::is_trailer(const BytesUpTo& unmeasured) const {
  int64_t at = data_offset + data_bytes;
  const BytesUpTo rest = [&](size_t count) {
    std::string bytes = unmeasured(count);
    at += std::ssize(bytes);
    return bytes;
  };
  // A few stray bytes, such as a line of text, are too short to be a lost part of the recording.
  constexpr int64_t kMostStrayBytes = 129;
  const auto is_stray = [&](int64_t start) {
    return data_bytes > 0 && start >= file_bytes - 1 && at <= file_bytes + kMostStrayBytes;
  };
  std::string head = head_after(data_bytes, rest);
  bool follows_chunk = false;
  for (; !starts_with_any(head, {"TAG", "ID3\2", "ID3\3", "ID3\4", "APETAGEX"});
       follows_chunk = true) {
    if (head.empty()) return true;
    const int64_t start = at - std::ssize(head);
    if (!is_chunk_head(head)) {
      // Anything else may be more samples, unless the file's size counts it as filling.
      for (; !head.empty(); head = rest(kPiece)) {
        const bool is_filling =
            follows_chunk || (data_bytes > 0 && head.find_first_not_of('\0') == head.npos);
        if ((!is_filling || at > file_bytes) && !is_stray(start)) return false;
      }
      return true;
    }
    const int64_t size = from_bytes<u32>(head.substr(4), big_endian);
    for (const int64_t end = at + size; at < end;) {
      if (rest(std::min(kPiece, end - at)).empty())
        return is_stray(start) || (end <= file_bytes && file_bytes < kNoRiffSize);
    }
    head = head_after(size, rest);
  }
  return true;
}

}  // namespace flowrun
