#include "runtime/io/members.hpp"

#include <fcntl.h>
#include <zstd.h>

#include <array>
#include <cstring>

#include "runtime/base/stop.hpp"
#include "runtime/base/text.hpp"
#include "runtime/io/codecs/tile_tasks.hpp"

namespace flowrun {
namespace {

struct Member {
  int64_t end;  // in the file
  u64 decoded_bytes;
};

// Zeros stand for what lies past the file's end.
class Peeker {
 public:
  explicit Peeker(const std::string& path) : file_{File::open(path, O_RDONLY)} {}

  int64_t size() const { return size_; }

  template <class T>
  T at(int64_t offset) const {
    T value{};
    const size_t held = std::clamp<int64_t>(size_ - offset, 0, sizeof value);
    file_.read_at(offset, {reinterpret_cast<u8*>(&value), held});
    return value;
  }

 private:
  File file_;
  int64_t size_ = file_.size();
};

// RFC 8878, section 3.1. Only its blocks' headers tell where a frame ends.
std::optional<Member> zstd_frame_at(const Peeker& file, int64_t at) {
  constexpr u32 kRun = 1;
  constexpr u8 kHasChecksum = 4, kIsOneSegment = 32;
  const auto header = file.at<std::array<u8, 18>>(at);
  const u64 size = ZSTD_getFrameContentSize(header.data(), header.size());
  if (size > TileTasks::kLargestTile) return std::nullopt;  // as are the marks for errors
  u32 magic = 0;
  std::memcpy(&magic, header.data(), sizeof magic);
  if ((magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
    return Member{at + 8 + file.at<u32>(at + 4), 0};
  if (magic != ZSTD_MAGICNUMBER) return std::nullopt;
  const u8 flags = header[4];
  at += 5 + ((flags & kIsOneSegment) != 0 ? 0 : 1) + (1 << (flags & 3)) / 2 + (1 << (flags >> 6));
  // Far more blocks than a compressor makes would take too long to walk through.
  for (u64 blocks = 0; blocks < 16 + size / 256 && at < file.size(); ++blocks) {
    const u32 block = file.at<u32>(at) & 0xffffff;
    at += 3 + ((block >> 1 & 3) == kRun ? 1 : block >> 3);
    if (block % 2 == 1) return Member{at + ((flags & kHasChecksum) != 0 ? 4 : 0), size};
  }
  return std::nullopt;
}

// BGZF's members have one extra field, "BC", which holds their stored size less one.
std::optional<Member> bgzf_member_at(const Peeker& file, int64_t at) {
  constexpr std::array<u16, 3> kExtra{6, 'B' | 'C' << 8, 2};
  const auto header = file.at<std::array<u16, 9>>(at);
  const bool is_bgzf = header[0] == 0x8b1f && header[1] == 0x0408 &&
                       std::ranges::equal(std::span{header}.subspan(5, 3), kExtra);
  if (!is_bgzf || header[8] < sizeof header + 8) return std::nullopt;
  const int64_t end = at + header[8] + 1;
  return Member{end, file.at<u32>(end - 4)};
}

}  // namespace

std::optional<Members> Members::of(const std::string& path) {
  constexpr size_t kMostRuns = 1024;
  constexpr int64_t kLeastUsualBytes = 4 * KiB;
  const Peeker file{path};
  const bool is_gzip = file.at<u16>(0) == 0x8b1f;
  Members all{path, is_gzip ? TileCodec::Kind::gzip : TileCodec::Kind::zstd};
  std::vector<Run>& runs = all.runs_;
  for (int64_t at = 0, count = 0, bytes = 0; at < file.size(); ++count) {
    throw_if_stopping();
    const std::optional<Member> member = (is_gzip ? bgzf_member_at : zstd_frame_at)(file, at);
    if (!member || member->end > file.size() || member->decoded_bytes > TileTasks::kLargestTile)
      return std::nullopt;
    const auto size = static_cast<int64_t>(member->decoded_bytes);
    if (runs.empty() || runs.back().each != size) runs.push_back({count, bytes, size});
    runs.back().stored.push_back({at, member->end});
    bytes += size;
    at = member->end;
    if (runs.size() > kMostRuns || count > 64 + bytes / kLeastUsualBytes) return std::nullopt;
  }
  return runs.empty() ? std::nullopt : std::optional{std::move(all)};
}

std::vector<u8> Members::decoded(const Run& run, size_t member) const {
  std::vector<u8> stored(std::min(run.stored[member].size(), 2 * run.each + KiB));
  File::open(path_, O_RDONLY).read_at(run.stored[member].begin, stored);
  std::vector<u8> bytes(run.each + 1);  // so that it has an address
  decode({&codec_, 1}, stored, std::span{bytes}.first(run.each));
  bytes.pop_back();
  return bytes;
}

std::vector<u8> Members::first() const { return decoded(runs_[0], 0); }

StoredArray Members::array_of(const Run& run, int64_t item_bytes) const {
  const auto where = [path = path_, stored = run.stored](int64_t tile) {
    return TileLocation{path, stored[tile].begin, stored[tile].size()};
  };
  const auto name = [first = run.first_member](int64_t tile) {
    return fmt::format("member {}", first + tile + 1);
  };
  return {.grid = {{(run.end() - run.begin) / item_bytes}, {run.each / item_bytes}, item_bytes},
          .codecs = {codec_},
          .where = where,
          .name = name,
          .index_bytes = std::ssize(run.stored) * int64_t{sizeof(Range)}};
}

std::vector<StoredPart> Members::parts(int64_t offset, int64_t item_bytes) const {
  std::vector<StoredPart> parts;
  for (const Run& run : runs_) {
    const int64_t skipped = std::max<int64_t>(0, offset - run.begin);
    for (int64_t k = 0; k < std::ssize(run.stored) && (k + 1) * run.each <= skipped; ++k)
      decoded(run, k);
    if (run.begin + skipped >= run.end()) continue;
    if (skipped % item_bytes != 0 || run.each % item_bytes != 0) return {};
    parts.emplace_back(std::make_shared<StoredArray>(array_of(run, item_bytes)), path_);
    parts.back().frames.begin = skipped / item_bytes;
  }
  return parts;
}

}  // namespace flowrun
