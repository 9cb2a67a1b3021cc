#include <isa-l/crc.h>

#include <array>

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
  // Each column of the rows has sums of its own, which fill vectors and can't overflow.
  constexpr size_t kColumns = 32;
  constexpr size_t kRows = 2048;
  ConstBytes rest = data;
  while (const size_t rows = std::min(kRows, rest.size() / kColumns)) {
    const u8* bytes = take(rest, rows * kColumns).data();
    std::array<u32, kColumns> sums{};
    std::array<u32, kColumns> sums_of_sums{};
    for (size_t row = 0; row < rows; ++row, bytes += kColumns) {
      for (size_t k = 0; k < kColumns; ++k) sums_of_sums[k] += sums[k] += bytes[k];
    }
    sum_of_sums += sum * rows * kColumns / 2;
    for (size_t k = 0; k < kColumns; ++k) {
      const u64 weight = k % 2 == 0 ? 256 : 1;
      sum += weight * sums[k];
      sum_of_sums += weight * (u64{sums_of_sums[k]} * kColumns / 2 - u64{sums[k]} * (k / 2));
    }
    sum %= kModulus;
    sum_of_sums %= kModulus;
  }
  for (size_t at = 0; at < rest.size(); at += 2)
    sum_of_sums += sum += rest[at] << 8 | (at + 1 < rest.size() ? rest[at + 1] : 0);
  const ConstBytes stored = chunk.last(kChecksumBytes);
  const auto matches = [&](int low, int high) {
    return (stored[low] | stored[high] << 8) % kModulus == sum % kModulus &&
           (stored[2 + low] | stored[2 + high] << 8) % kModulus == sum_of_sums % kModulus;
  };
  if (!matches(0, 1) && !matches(1, 0)) wrong_checksum();
  return data;
}

}  // namespace flowrun::codecs
