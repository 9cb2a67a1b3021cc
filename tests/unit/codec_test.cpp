#include "runtime/io/codecs/codec.hpp"

#include <gtest/gtest.h>

namespace flowrun {
namespace {

using enum TileCodec::Kind;
using Inner = TileCodec::Inner;
using Chain = std::vector<TileCodec>;
using Data = std::vector<u8>;

constexpr int64_t kItems = int64_t{3} * 35 * 101;

Data samples() {
  Data data(4 * kItems);
  for (size_t k = 0; k < data.size(); ++k) data[k] = k % 4 < 2 ? k * k % 251 : k / 999;
  return data;
}

std::vector<Chain> chains() {
  return {{{.kind = zlib, .level = 1}},
          {{.kind = gzip, .level = 1}},
          {{.kind = shuffle, .item_bytes = 4}, {.kind = zlib, .level = 6}},
          {{.kind = gzip, .level = 0}, {crc32c}},
          {{crc32c}, {.kind = zstd, .level = 3}},
          {{lz4}},
          {{lz4_blocks}},
          {{.kind = blosc, .item_bytes = 4, .level = 5, .inner = Inner::lz4}},
          {{.kind = blosc, .item_bytes = 4, .level = 5, .inner = Inner::zstd}},
          {{.kind = bitshuffle, .item_bytes = 3}},
          {{.kind = bitshuffle, .item_bytes = 4, .inner = Inner::lz4}},
          {{.kind = bitshuffle, .item_bytes = 2, .inner = Inner::zstd, .block_items = 512}},
          {{.kind = delta, .item_bytes = 4, .differences = {.bytes = 4, .swapped = true}}},
          {{.kind = transpose, .item_bytes = 4, .shape = {3, 35, 101}, .order = {2, 0, 1}}}};
}

TEST(Codecs, DecodingUndoesEncoding) {
  const Data data = samples();
  for (const Chain& chain : chains()) {
    Data decoded(data.size());
    decode(chain, encode(chain, data), decoded);
    EXPECT_EQ(decoded, data) << name_of(chain[0]);
  }
}

TEST(Codecs, AChunkOfAnotherSizeIsRefused) {
  const Data data = samples();
  for (const Chain& chain : chains()) {
    const Data stored = encode(chain, data);
    for (const size_t size : {data.size() - 4, data.size() + 4}) {
      Data decoded(size);
      EXPECT_THROW(decode(chain, stored, decoded), InputError) << name_of(chain[0]);
    }
    Data decoded(data.size());
    EXPECT_THROW(decode(chain, std::span{stored}.first(stored.size() - 5), decoded), InputError)
        << name_of(chain[0]);
  }
}

TEST(Codecs, Crc32cGivesTheStandardCheckValue) {
  const Data stored = encode(Chain{{crc32c}}, Data{'1', '2', '3', '4', '5', '6', '7', '8', '9'});
  EXPECT_EQ(Data(stored.begin() + 9, stored.end()), (Data{0x83, 0x92, 0x06, 0xe3}));
}

TEST(Codecs, GzipMayHaveSeveralMembers) {
  const Chain chain{{.kind = gzip, .level = 6}};
  Data stored = encode(chain, Data{1, 2, 3});
  std::ranges::copy(encode(chain, Data{4, 5}), std::back_inserter(stored));
  Data decoded(5);
  decode(chain, stored, decoded);
  EXPECT_EQ(decoded, (Data{1, 2, 3, 4, 5}));
}

}  // namespace
}  // namespace flowrun
