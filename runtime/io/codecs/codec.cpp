#include "runtime/io/codecs/codec.hpp"

#include <array>
#include <memory>

#include "runtime/io/codecs/shard.hpp"
#include "runtime/io/codecs/steps.hpp"

namespace flowrun {
namespace {

using namespace codecs;

struct Entry {
  std::string_view name;
  CodecStep* decode;
  CodecStep* encode;
  ConstBytes (*strip)(ConstBytes) = nullptr;  // in place of `decode`, where that would only copy
};

// In the order of TileCodec::Kind.
constexpr std::array kTable{
    Entry{"zlib", from_zlib, to_zlib},
    Entry{"gzip", from_gzip, to_gzip},
    Entry{"zstd", from_zstd, to_zstd},
    Entry{"lz4", from_lz4, to_lz4},
    Entry{"lz4", from_lz4_blocks, to_lz4_blocks},
    Entry{"lzf", from_lzf, nullptr},
    Entry{"blosc", from_blosc, to_blosc},
    Entry{"bitshuffle", from_bitshuffle, to_bitshuffle},
    Entry{"shuffle", from_shuffle, to_shuffle},
    Entry{"delta", from_delta, to_delta},
    Entry{"transpose", from_transpose, to_transpose},
    Entry{"crc32c", nullptr, to_crc32c, without_crc32c},
    Entry{"fletcher32", nullptr, nullptr, without_fletcher32},
    Entry{"shard", from_shard, nullptr},
    Entry{"zip", from_zip_member, nullptr},
    Entry{"lzw", from_lzw, nullptr},
    Entry{"packbits", from_packbits, nullptr},
    Entry{"predictor", from_row_delta, nullptr},
    Entry{"float-predictor", from_float_delta, nullptr},
    Entry{"packed-bits", from_packed_bits, nullptr},
    Entry{"rice", from_rice, nullptr},
    Entry{"plio", from_plio, nullptr},
    Entry{"hcompress", from_hcompress, nullptr},
};

const Entry& entry_of(const TileCodec& codec) { return kTable.at(static_cast<size_t>(codec.kind)); }

// Two buffers that steps fill in turn. Only the pages that they touch take memory.
class SpareRoom {
 public:
  explicit SpareRoom(size_t bytes) : bytes_{bytes} {}

  Bytes next() {
    buffers_[0].swap(buffers_[1]);
    if (!buffers_[0]) buffers_[0] = std::make_unique_for_overwrite<u8[]>(bytes_);
    return {buffers_[0].get(), bytes_};
  }

 private:
  size_t bytes_;
  std::array<std::unique_ptr<u8[]>, 2> buffers_;
};

}  // namespace

std::string name_of(const TileCodec& codec) {
  constexpr std::array kInner{"", "-lz4", "-zstd"};
  return std::string{entry_of(codec).name} + kInner.at(static_cast<size_t>(codec.inner));
}

int64_t most_encoded_bytes(CodecChain chain, int64_t decoded_bytes) {
  for (const TileCodec& codec : chain) {
    if (!codec.sharding) continue;
    const Tiling& grid = codec.sharding->grid;
    const int64_t chunk_bytes = most_encoded_bytes(codec.sharding->codecs, grid.tile_bytes());
    decoded_bytes = times(grid.count(), chunk_bytes + ShardIndex::kEntryBytes);
  }
  return chain.empty() ? decoded_bytes : 2 * decoded_bytes + 1024;
}

void decode(CodecChain chain, ConstBytes from, Bytes to, u32 skipped, size_t optional_bytes) {
  const auto is_applied = [&](size_t k) { return k >= 32 || (skipped >> k & 1) == 0; };
  size_t first = 0;
  while (first < chain.size() && !is_applied(first)) ++first;
  SpareRoom spare(most_encoded_bytes(chain, std::ssize(to)));
  for (size_t k = chain.size(); k-- > 0;) {
    if (!is_applied(k)) continue;
    const Entry& entry = entry_of(chain[k]);
    if (entry.strip != nullptr) {
      from = entry.strip(from);
    } else {
      const Bytes room = k == first ? to : spare.next();
      from = room.first(entry.decode(chain[k], from, room));
    }
  }
  if (from.size() < to.size() - optional_bytes) {
    throw InputError{
        fmt::format("it is damaged or short: it holds {} bytes, and its shape needs {}",
                    from.size(), to.size() - optional_bytes)};
  }
  if (from.data() != to.data()) copy(from, to);
}

size_t decode_up_to(const TileCodec& codec, ConstBytes from, Bytes to) {
  const Entry& entry = entry_of(codec);
  return entry.strip != nullptr ? copy(entry.strip(from), to) : entry.decode(codec, from, to);
}

std::vector<u8> encode(CodecChain chain, ConstBytes from) {
  SpareRoom spare(most_encoded_bytes(chain, std::ssize(from)));
  for (const TileCodec& codec : chain) {
    CodecStep* const step = entry_of(codec).encode;
    if (step == nullptr) throw InputError{fmt::format("flowrun can't encode {}", name_of(codec))};
    const Bytes room = spare.next();
    from = room.first(step(codec, from, room));
  }
  return {from.begin(), from.end()};
}

}  // namespace flowrun
