#include "runtime/io/codecs/steps.hpp"

namespace flowrun::codecs {

size_t from_lzf(const TileCodec&, ConstBytes from, Bytes to) {
  size_t in = 0;
  size_t out = 0;
  const auto next = [&]() -> size_t {
    if (in == from.size()) damaged();
    return from[in++];
  };
  while (in < from.size()) {
    const size_t code = next();
    const size_t kind = code >> 5;
    const size_t size = kind == 0 ? code + 1 : kind + (kind == 7 ? next() : 0) + 2;
    const size_t back = kind == 0 ? 0 : ((code & 31) << 8) + next() + 1;
    if (back > out || size > to.size() - out) damaged();
    for (const size_t end = out + size; out < end; ++out)
      to[out] = kind == 0 ? next() : to[out - back];
  }
  return out;
}

}  // namespace flowrun::codecs
