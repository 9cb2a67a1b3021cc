#include "runtime/io/codecs/codec.hpp"

#include <zstd.h>

#include <array>
#include <flowrun/errors.hpp>

#include "runtime/io/codecs/lzf.hpp"
#include "runtime/io/deflate.hpp"

namespace flowrun {
namespace {

using Kind = TileCodec::Kind;
constexpr size_t kChecksumBytes = 4;

[[noreturn]] void damaged() { throw InputError{"its compressed data is damaged"}; }

// These return how much of `to` they filled.
size_t from_zlib(ConstBytes from, Bytes to) {
  const std::optional<size_t> size = inflated(from, to);
  if (!size) damaged();
  return *size;
}

size_t from_zstd(ConstBytes from, Bytes to) {
  const size_t size = ZSTD_decompress(to.data(), to.size(), from.data(), from.size());
  if (ZSTD_isError(size) != 0) damaged();
  return size;
}

// A size that is known when compiling lets the loop vectorise.
template <class Size>
void interleave(const u8* __restrict from, size_t items, Size item_bytes, u8* __restrict to) {
  for (size_t item = 0; item < items; ++item) {
    for (size_t byte = 0; byte < item_bytes; ++byte)
      to[item * item_bytes + byte] = from[byte * items + item];
  }
}

size_t unshuffled(ConstBytes from, size_t item_bytes, Bytes to) {
  if (from.size() > to.size() || item_bytes == 0) damaged();
  const size_t items = from.size() / item_bytes;
  const auto with = [&](auto size) { interleave(from.data(), items, size, to.data()); };
  item_bytes == 2   ? with(std::integral_constant<size_t, 2>{})
  : item_bytes == 4 ? with(std::integral_constant<size_t, 4>{})
  : item_bytes == 8 ? with(std::integral_constant<size_t, 8>{})
                    : with(item_bytes);
  std::ranges::copy(from.subspan(items * item_bytes), to.data() + items * item_bytes);
  return from.size();
}

// Fletcher's two sums of big-endian words. Libraries before 1.6.3 stored their bytes swapped.
void verify_checksum(ConstBytes chunk) {
  constexpr u64 kModulus = 0xffff;
  if (chunk.size() < kChecksumBytes) damaged();
  const ConstBytes data = chunk.first(chunk.size() - kChecksumBytes);
  u64 sum = 0;
  u64 sum_of_sums = 0;
  for (size_t at = 0; at < data.size(); at += 2) {
    sum_of_sums += sum += data[at] << 8 | (at + 1 < data.size() ? data[at + 1] : 0);
    if (at % (1 << 20) != 0) continue;
    sum %= kModulus;
    sum_of_sums %= kModulus;
  }
  const ConstBytes stored = chunk.last(kChecksumBytes);
  const auto matches = [&](int low, int high) {
    return (stored[low] | stored[high] << 8) % kModulus == sum % kModulus &&
           (stored[2 + low] | stored[2 + high] << 8) % kModulus == sum_of_sums % kModulus;
  };
  if (!matches(0, 1) && !matches(1, 0)) throw InputError{"its checksum is wrong"};
}

}  // namespace

std::string name_of(const TileCodec& codec) {
  constexpr std::array kNames{"zlib", "zstd", "lzf", "shuffle", "fletcher32"};
  return kNames.at(static_cast<size_t>(codec.kind));
}

int64_t most_encoded_bytes(CodecChain chain, int64_t decoded_bytes) {
  return chain.empty() ? decoded_bytes : 2 * decoded_bytes + 1024;
}

void decode(CodecChain chain, ConstBytes from, Bytes to, u32 skipped) {
  std::array<std::vector<u8>, 2> spare;
  for (size_t k = chain.size(); k-- > 0;) {
    const TileCodec& codec = chain[k];
    if ((skipped >> k & 1) != 0) continue;
    if (codec.kind == Kind::fletcher32) {
      verify_checksum(from);
      from = from.first(from.size() - kChecksumBytes);
      continue;
    }
    if (k > 0) spare[0].resize(std::max(from.size(), to.size() + k * kChecksumBytes));
    const Bytes room = k > 0 ? Bytes{spare[0]} : to;
    from = room.first(codec.kind == Kind::zlib      ? from_zlib(from, room)
                      : codec.kind == Kind::shuffle ? unshuffled(from, codec.item_bytes, room)
                      : codec.kind == Kind::lzf     ? from_lzf(from, room)
                                                    : from_zstd(from, room));
    spare[0].swap(spare[1]);
  }
  if (from.size() != to.size()) damaged();
  if (from.data() != to.data()) std::ranges::copy(from, to.begin());
}

}  // namespace flowrun
