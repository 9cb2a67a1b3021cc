#include <isa-l/crc.h>

#include "runtime/io/codecs/steps.hpp"
#include "runtime/io/file.hpp"

namespace flowrun::codecs {
namespace {

constexpr size_t kChecksumBytes = 4;

u32 crc32c(ConstBytes data) {
  u32 crc = ~0U;
  while (!data.empty()) {
    const ConstBytes piece = take(data, std::min<size_t>(data.size(), kLargestTransfer));
    crc = crc32_iscsi(const_cast<u8*>(piece.data()), static_cast<int>(piece.size()), crc);
  }
  return ~crc;
}

ConstBytes before_checksum(ConstBytes chunk) {
  if (chunk.size() < kChecksumBytes) throw InputError{"it is damaged: it has no checksum"};
  return chunk.first(chunk.size() - kChecksumBytes);
}

}  // namespace

size_t to_crc32c(const TileCodec&, ConstBytes from, Bytes to) {
  put_little_endian(crc32c(from), to.subspan(copy(from, to), kChecksumBytes));
  return from.size() + kChecksumBytes;
}

ConstBytes without_crc32c(ConstBytes chunk) {
  const ConstBytes data = before_checksum(chunk);
  if (crc32c(data) != little_endian(chunk.last(kChecksumBytes))) wrong_checksum();
  return data;
}

// Fletcher's two sums of big-endian words. HDF5 before 1.6.3 stored their bytes swapped.
ConstBytes without_fletcher32(ConstBytes chunk) {
  constexpr u64 kModulus = 0xffff;
  const ConstBytes data = before_checksum(chunk);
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
  if (!matches(0, 1) && !matches(1, 0)) wrong_checksum();
  return data;
}

}  // namespace flowrun::codecs
