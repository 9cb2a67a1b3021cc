// The first byte chooses the codec, and the rest is a chunk.
#include "runtime/io/codecs/shard.hpp"

#include "tests/fuzz/fuzz.hpp"

void parse(const std::string& bytes) {
  using flowrun::TileCodec;
  if (bytes.empty()) return;
  const unsigned choice = static_cast<flowrun::u8>(bytes[0]);
  constexpr auto kKinds = static_cast<unsigned>(TileCodec::Kind::hcompress);  // which is CFITSIO's
  const flowrun::Sharding sharding{.grid = {{5, 15}, {5, 5}, 4}, .fill = {1, 2, 3, 4}};
  const std::vector<TileCodec> chain{
      {.kind = static_cast<TileCodec::Kind>(choice % kKinds),
       .item_bytes = 4,
       .inner = static_cast<TileCodec::Inner>(choice / kKinds % 3),
       .block_items = choice % kKinds == static_cast<unsigned>(TileCodec::Kind::rice) ? 32 : 0,
       .differences = {.bytes = 2},
       .shape = {5, 15},
       .order = {1, 0},
       .sharding = std::make_shared<flowrun::Sharding>(sharding),
       .bits = 12}};
  const std::vector<flowrun::u8> stored{bytes.begin() + 1, bytes.end()};
  std::vector<flowrun::u8> chunk(300);
  flowrun::decode(chain, stored, chunk);
}
