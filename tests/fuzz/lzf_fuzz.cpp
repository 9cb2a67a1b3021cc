#include "runtime/io/codecs/codec.hpp"
#include "tests/fuzz/fuzz.hpp"

void parse(const std::string& bytes) {
  using flowrun::TileCodec;
  const std::vector<TileCodec> chain{{.kind = TileCodec::Kind::shuffle, .item_bytes = 4},
                                     {TileCodec::Kind::lzf}};
  const std::vector<flowrun::u8> stored{bytes.begin(), bytes.end()};
  std::vector<flowrun::u8> chunk(64);
  flowrun::decode(chain, stored, chunk);
}
