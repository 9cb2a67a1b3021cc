// Each item but the first is stored as its difference from the one before. Integers wrap around.
#include <bit>

#include "runtime/io/codecs/steps.hpp"

namespace flowrun::codecs {
namespace {

using Of = TileCodec::Differences::Of;

// The bits of a number, widened as its sign requires.
template <class Size>
u64 load(const u8* from, Size size, const TileCodec::Differences& layout) {
  const size_t spare_bits = 64 - 8 * size;
  const u64 bits = little_endian({from, size});
  const u64 at_top = layout.swapped ? __builtin_bswap64(bits) : bits << spare_bits;
  if (layout.of != Of::signed_ints) return at_top >> spare_bits;
  return static_cast<i64>(at_top) >> spare_bits;
}

template <class Size>
void store(u64 bits, bool swapped, Size size, u8* to) {
  put_little_endian(swapped ? __builtin_bswap64(bits << (64 - 8 * size)) : bits, {to, size});
}

// Of two numbers' bits: `a + sign * b`.
u64 add(u64 a, int sign, u64 b, Of of, size_t size) {
  if (of != Of::floats) return a + sign * b;
  if (size == 8) return std::bit_cast<u64>(std::bit_cast<f64>(a) + sign * std::bit_cast<f64>(b));
  const auto single = [](u64 bits) { return std::bit_cast<f32>(static_cast<u32>(bits)); };
  return std::bit_cast<u32>(single(a) + static_cast<f32>(sign) * single(b));
}

template <bool kDecodes>
size_t code(const TileCodec& codec, ConstBytes from, Bytes to) {
  const TileCodec::Differences layout = codec.differences;
  const size_t from_size = kDecodes ? layout.bytes : codec.item_bytes;
  const size_t to_size = kDecodes ? codec.item_bytes : layout.bytes;
  const size_t count = from.size() / from_size;
  if (from.size() % from_size != 0) damaged();
  if (count > to.size() / to_size) oversized();
  const auto loop = [&](auto in_size, auto out_size) {
    u64 last = 0;
    for (size_t k = 0; k < count; ++k) {
      const u64 in = load(&from[k * in_size], in_size, layout);
      const u64 out = k == 0 ? in : add(in, kDecodes ? 1 : -1, last, layout.of, in_size);
      store(out, layout.swapped, out_size, &to[k * out_size]);
      last = kDecodes ? out : in;
    }
  };
  if (from_size == to_size) {
    with_item_size(from_size, [&](auto size) { loop(size, size); });
  } else {
    loop(from_size, to_size);
  }
  return count * to_size;
}

}  // namespace

size_t from_delta(const TileCodec& codec, ConstBytes from, Bytes to) {
  return code<true>(codec, from, to);
}

size_t to_delta(const TileCodec& codec, ConstBytes from, Bytes to) {
  return code<false>(codec, from, to);
}

}  // namespace flowrun::codecs
