// The codecs of the FITS standard's tiled images. Each fills all of `to`.
#include <fitsio.h>

#include <bit>
#include <mutex>

#include "runtime/base/library.hpp"
#include "runtime/io/codecs/bit_reader.hpp"

namespace flowrun::codecs {
namespace {

// As many zeros as its high part, a one, and its low bits.
inline u64 take_rice_code(BitReader& bits, unsigned low_bits) {
  constexpr unsigned kMostZeros = 24;  // which leaves a refill's bits for the rest
  u64 high = 0;
  for (bits.refill(); bits.window() >> (64 - kMostZeros) == 0; bits.refill()) [[unlikely]] {
    if (bits.is_past_the_end()) damaged();
    bits.skip(kMostZeros);
    high += kMostZeros;
  }
  const unsigned zeros = std::countl_zero(bits.window());
  const u64 one_and_low = bits.take(zeros + 1 + low_bits);
  return ((high + zeros - 1) << low_bits) + one_and_low;
}

// Each block says how its differences are coded: as all zero, as they are, or with some low bits.
template <class Item, unsigned kChoiceBits, u64 kAsTheyAre>
size_t rice(size_t block_items, ConstBytes from, Bytes to) {
  constexpr unsigned kBits = 8 * sizeof(Item);
  BitReader bits{from};
  bits.refill();
  auto last = static_cast<Item>(bits.take(kBits));
  const size_t count = to.size() / sizeof(Item);
  u8* const items = to.data();
  for (size_t k = 0; k < count;) {
    const auto add_each = [&](auto next_code) {
      for (const size_t end = std::min(count, k + block_items); k < end; ++k) {
        const u64 code = next_code();
        last += static_cast<Item>((code >> 1) ^ -(code & 1));
        std::memcpy(items + k * sizeof last, &last, sizeof last);
      }
    };
    bits.refill();
    const u64 choice = bits.take(kChoiceBits);
    if (choice > kAsTheyAre) damaged();
    if (choice == 0) {
      add_each([] { return 0; });
    } else if (choice < kAsTheyAre) {
      add_each([&] { return take_rice_code(bits, choice - 1); });
    } else {
      add_each([&] {
        bits.refill();
        return bits.take(kBits);
      });
    }
  }
  if (bits.is_past_the_end()) damaged();
  return count * sizeof(Item);
}

struct Cfitsio {
  // Version 4.6.4 added the output's size to the arguments, and kept the library's name.
  bool decompress(u8* from, int smooth, std::span<LONGLONG> to) const {
    constexpr float kBetweenVersions = 4.06035F;
    constexpr const char* kName = "fits_hdecompress64";
    float version = 0;
    int width = 0;
    int height = 0;
    int scale = 0;
    int status = 0;
    if (FLOWRUN_SYMBOL(library, ffvers)(&version) < kBetweenVersions) {
      library.symbol<int (*)(u8*, int, LONGLONG*, int*, int*, int*, int*)>(kName)(
          from, smooth, to.data(), &width, &height, &scale, &status);
    } else {
      library.symbol<int (*)(u8*, int, LONGLONG*, int, int*, int*, int*, int*)>(kName)(
          from, smooth, to.data(), static_cast<int>(to.size()), &width, &height, &scale, &status);
    }
    return status == 0;
  }

  Library library{kCfitsio};
  std::mutex mutex;  // its decoder's state is global
};

}  // namespace

size_t from_rice(const TileCodec& codec, ConstBytes from, Bytes to) {
  if (codec.block_items < 1) damaged();
  if (codec.item_bytes == 1) return rice<u8, 3, 7>(codec.block_items, from, to);
  if (codec.item_bytes == 2) return rice<u16, 4, 15>(codec.block_items, from, to);
  return rice<u32, 5, 26>(codec.block_items, from, to);
}

// IRAF's line lists: instructions of 16 bits that draw runs of zeros and of a current level.
size_t from_plio(const TileCodec&, ConstBytes from, Bytes to) {
  enum : std::uint8_t { zeros, set, raise, lower, levels, zeros_and_level, step_up, step_down };
  const auto word = [&](size_t k) {
    if (k >= from.size() / 2) damaged();
    return static_cast<u32>(big_endian(from.subspan(2 * k, 2)));
  };
  const bool has_old_header = static_cast<i16>(word(2)) > 0;
  const size_t length = has_old_header ? word(2) : word(3) + (word(4) << 15);
  size_t filled = 0;
  const auto draw = [&](size_t count, u32 value) {
    for (; count > 0 && filled + 4 <= to.size(); --count, filled += 4)
      std::memcpy(&to[filled], &value, 4);
  };
  u32 level = 1;
  for (size_t k = has_old_header ? 3 : word(1); k < length; ++k) {
    const u32 action = word(k) >> 12;
    const u32 number = word(k) & 0xfff;
    if (action > step_down) damaged();
    if (action == set) level = (word(++k) << 12) + number;
    if (action == raise || action == step_up) level += number;
    if (action == lower || action == step_down) level -= number;
    if (action == zeros || action == levels) draw(number, action == zeros ? 0 : level);
    if (action == zeros_and_level && number == 0) continue;
    if (action == zeros_and_level) draw(number - 1, 0);
    if (action >= zeros_and_level) draw(1, level);
  }
  draw(to.size(), 0);
  return filled;
}

// The library trusts the sizes in its input, and isn't told where that ends. So they are checked,
// and zeros follow for as long as the most planes of bits could take.
size_t from_hcompress(const TileCodec& codec, ConstBytes from, Bytes to) {
  constexpr size_t kHeaderBytes = 25;
  constexpr size_t kMostPlanes = 48;
  const size_t count = to.size() / sizeof(i32);
  if (from.size() < kHeaderBytes) damaged();
  const u64 rows = big_endian(from.subspan(2, 4));
  const u64 columns = big_endian(from.subspan(6, 4));
  if (rows * columns != count || std::min(rows, columns) < 2 || count > INT32_MAX ||
      std::ranges::max(from.subspan(kHeaderBytes - 3, 3)) > kMostPlanes)
    damaged();
  std::vector<u8> padded(from.size() + kMostPlanes * (count + 64));
  std::ranges::copy(from, padded.begin());
  std::vector<LONGLONG> work(count);
  static Cfitsio cfitsio;
  const std::scoped_lock lock{cfitsio.mutex};
  if (!cfitsio.decompress(padded.data(), codec.level, work)) damaged();
  return copy({reinterpret_cast<const u8*>(work.data()), count * sizeof(i32)}, to);
}

}  // namespace flowrun::codecs
