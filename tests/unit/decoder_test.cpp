// The GPU's decoders, on emulated warps and on a GPU if there is one.
#include <gtest/gtest.h>
#include <lz4hc.h>
#include <zstd.h>

#include <random>

#include "tests/device/libraries.hpp"
#include "tests/device/test_device.hpp"

namespace flowrun {
namespace {

using namespace libraries;
using enum TileCodec::Kind;
using Chain = std::vector<TileCodec>;
using Inner = TileCodec::Inner;
using Random = std::mt19937;
using decoders::Format;

Data joined(std::initializer_list<Data> parts) {
  Data all;
  for (const Data& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

template <class Distribution>
Data drawn(size_t bytes, Distribution distribution, Random& random) {
  Data data(bytes);
  for (u8& byte : data) byte = distribution(random);
  return data;
}

Data noise(size_t bytes, Random& random) {
  return drawn(bytes, std::uniform_int_distribution{0, 255}, random);
}

// Literals of some entropy, runs, and copies from near and far, with lengths of every magnitude.
Data mixture(size_t bytes, Random& random) {
  const u32 magnitudes = 3 + random() % 10;
  const auto up_to = [&](u32 bits) { return 1 + random() % (1U << random() % bits); };
  std::geometric_distribution literal{std::pow(0.5, 1 + random() % 6)};
  Data data;
  while (data.size() < bytes) {
    const size_t length = up_to(magnitudes);
    const size_t distance = std::min<size_t>(up_to(20), data.size());
    const bool copies = distance > 0 && random() % 3 > 0;
    for (size_t k = 0; k < length; ++k)
      data.push_back(copies ? data[data.size() - distance] : literal(random));
  }
  data.resize(bytes);
  return data;
}

// Each brings out other kinds of blocks, codes and tables.
std::vector<Data> samples(size_t bytes, Random& random) {
  const Data far = noise(bytes / 8, random);
  Data records = noise(bytes, random);
  for (size_t k = 24; k < bytes; ++k)
    records[k] = k % 24 == 0 ? 7 : records[k - k / 24 % 3 * 8 - 8];
  return {mixture(bytes, random),
          drawn(bytes, std::poisson_distribution{3}, random),
          drawn(bytes, std::geometric_distribution{0.02}, random),
          joined({far, Data(bytes / 2, 9), far, noise(bytes / 4, random)}),
          records,
          mixture(1 + random() % 300, random)};
}

Data lz4_of(const Data& data, int level) {
  Data stored(LZ4_compressBound(static_cast<int>(data.size())));
  const auto compress = level > 0 ? LZ4_compress_HC : LZ4_compress_fast;
  stored.resize(compress(reinterpret_cast<const char*>(data.data()),
                         reinterpret_cast<char*>(stored.data()), static_cast<int>(data.size()),
                         static_cast<int>(stored.size()), std::abs(level)));
  return stored;
}

// A flush after each piece ends a block, and may add an empty one.
Data deflate_of(const Data& data, int level, int strategy, int window_bits, int pieces = 1,
                gz_header* header = nullptr) {
  Data stored(2 * data.size() + 1000);
  z_stream stream{};
  deflateInit2(&stream, level, Z_DEFLATED, window_bits, 1 + level % 9, strategy);
  if (header != nullptr) deflateSetHeader(&stream, header);
  stream.next_in = const_cast<u8*>(data.data());
  stream.next_out = stored.data();
  stream.avail_out = stored.size();
  for (int left = pieces; left > 0; --left) {
    stream.avail_in = (data.size() - stream.total_in) / left;
    deflate(&stream, left == 1 ? Z_FINISH : left % 2 == 0 ? Z_SYNC_FLUSH : Z_PARTIAL_FLUSH);
  }
  stored.resize(stream.total_out);
  deflateEnd(&stream);
  return stored;
}

// Later pieces' blocks may use the tables of earlier ones.
Data zstd_of(const Data& data, const std::map<ZSTD_cParameter, int>& parameters, int pieces = 1) {
  const std::shared_ptr<ZSTD_CCtx> context{ZSTD_createCCtx(), ZSTD_freeCCtx};
  for (const auto& [name, value] : parameters)
    EXPECT_EQ(ZSTD_isError(ZSTD_CCtx_setParameter(context.get(), name, value)), 0U);
  ZSTD_CCtx_setPledgedSrcSize(context.get(), data.size());
  Data stored(2 * data.size() + 1000);
  ZSTD_outBuffer out{stored.data(), stored.size(), 0};
  ZSTD_inBuffer in{data.data(), 0, 0};
  for (int left = pieces; left > 0; --left) {
    in.size += (data.size() - in.pos) / left;
    ZSTD_compressStream2(context.get(), &out, &in, left == 1 ? ZSTD_e_end : ZSTD_e_flush);
  }
  stored.resize(out.pos);
  return stored;
}

Data blosc_of(const Data& data, const char* compressor, int level, int planes, size_t item_bytes,
              size_t block_bytes = 0) {
  Data stored(data.size() + BLOSC_MAX_OVERHEAD);
  stored.resize(blosc_compress_ctx(level, planes, item_bytes, data.size(), data.data(),
                                   stored.data(), stored.size(), compressor, block_bytes, 1));
  return stored;
}

class Decoders : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const Platform& platform =
        GetParam() == std::string{"cuda"} ? cuda_platform() : test_platform();
    if (std::string absence; platform.count(absence) == 0) GTEST_SKIP() << absence;
    device_ = platform.open(0);
    rig_.emplace(*device_, 1 << 20);
  }

  int skew() { return static_cast<int>(random_() % 16); }
  std::optional<Data> decoded(const Chain& chain, const Data& stored, size_t bytes) {
    return rig_->decode(chain, stored, static_cast<int64_t>(bytes), skew());
  }
  std::optional<Data> decoded(Format format, const Data& stored, size_t bytes) {
    return rig_->decode(format, stored, static_cast<int64_t>(bytes), skew());
  }
  template <class How>
  bool gives(const How& how, const Data& stored, const Data& data) {
    return decoded(how, stored, data.size()) == data;
  }

  // The first bytes hold the headers and tables, so they are hit most.
  Data mutated(Data stored) {
    for (u32 changes = 1 + random_() % 2; changes > 0; --changes) {
      const size_t at = random_() % std::min<size_t>(stored.size(), 16 << random_() % 9);
      const u32 how = random_() % 8;
      if (how < 5) stored[at] ^= 1 << random_() % 8;
      if (how == 5) stored[at] = random_() % 2 == 0 ? 0 : 255;
      if (how == 6) stored.insert(stored.begin() + static_cast<int64_t>(at), random_());
      if (how == 7) stored.resize(1 + random_() % stored.size());
    }
    return stored;
  }

  // Some mutations must be valid, or little would have been compared.
  template <class How>
  void compare_mutations(const How& how, const std::function<Data(const Data&)>& compress,
                         const std::function<std::optional<Data>(const Data&, size_t)>& library) {
    int accepted = 0;
    int rejected = 0;
    for (const Data& data : samples(1500, random_)) {
      const Data valid = compress(data);
      for (int k = 0; k < 60; ++k) {
        const Data stored = mutated(valid);
        const std::optional<Data> got = decoded(how, stored, data.size());
        ++(got ? accepted : rejected);
        ASSERT_TRUE(!got || got == library(stored, data.size()));
      }
    }
    EXPECT_GT(accepted, 10);
    EXPECT_GT(rejected, 10);
  }

  Random random_{1};
  std::unique_ptr<Accelerator> device_;
  std::optional<DecodeRig> rig_;
};

TEST_P(Decoders, Lz4OfEveryLevel) {
  for (int level = -3; level <= LZ4HC_CLEVEL_MAX; ++level) {
    for (const Data& data : samples(level == 9 ? 100'000 : 5000, random_))
      ASSERT_TRUE(gives(Format::lz4, lz4_of(data, level), data)) << level;
  }
}

TEST_P(Decoders, DeflateOfEveryLevelAndStrategy) {
  for (const int strategy : {Z_DEFAULT_STRATEGY, Z_FILTERED, Z_HUFFMAN_ONLY, Z_RLE, Z_FIXED}) {
    for (int level = 0; level <= 9; ++level) {
      const bool is_gzip = level % 2 == 0;
      for (const Data& data : samples(level == 8 - strategy ? 50'000 : 2000, random_)) {
        const Data stored = deflate_of(data, level, strategy, is_gzip ? 31 : 15, 1 + level % 4);
        ASSERT_TRUE(gives(Chain{{is_gzip ? gzip : zlib}}, stored, data)) << level << strategy;
      }
    }
  }
}

TEST_P(Decoders, DeflateOfOtherLibraries) {
  for (const int level : {1, 6, 12}) {
    const Chain chain{{.kind = zlib, .level = level}};
    for (const Data& data : samples(20'000, random_))
      ASSERT_TRUE(gives(chain, encode(chain, data), data)) << level;
  }
}

TEST_P(Decoders, ZstdOfEveryLevelAndStrategy) {
  for (int level = -3; level <= ZSTD_maxCLevel(); ++level) {
    for (const Data& data : samples(4000, random_)) {
      const Data stored = zstd_of(data,
                                  {{ZSTD_c_compressionLevel, level},
                                   {ZSTD_c_checksumFlag, level & 1},
                                   {ZSTD_c_contentSizeFlag, level & 2}},
                                  1 + std::abs(level) % 5);
      ASSERT_TRUE(gives(Chain{{zstd}}, stored, data)) << level;
    }
  }
  for (int strategy = ZSTD_fast; strategy <= ZSTD_btultra2; ++strategy) {
    for (const Data& data : samples(9000, random_)) {
      const Data stored = zstd_of(data, {{ZSTD_c_strategy, strategy},
                                         {ZSTD_c_windowLog, 9 + strategy},
                                         {ZSTD_c_minMatch, 3 + strategy % 3}});
      ASSERT_TRUE(gives(Chain{{zstd}}, stored, data)) << strategy;
    }
  }
}

TEST_P(Decoders, ZstdWithFullBlocksAndLongDistances) {
  for (const Data& data : samples(280'000, random_)) {
    const Data stored = zstd_of(data, {{ZSTD_c_enableLongDistanceMatching, 1}});
    ASSERT_TRUE(gives(Chain{{zstd}}, stored, data));
  }
  const Data far = noise(70'000, random_);
  const Data data = joined({far, Data(800'000, 1), far});
  const Data stored = zstd_of(data, {{ZSTD_c_checksumFlag, 1}});
  EXPECT_LT(stored.size(), far.size() + 1000);
  EXPECT_TRUE(gives(Chain{{zstd}}, stored, data));
}

// No compressor readily makes this: a run of literals, and 32,512 sequences whose codes take no
// bits.
TEST_P(Decoders, ZstdWithTheLongestCountOfSequences) {
  const Data stored{0x28, 0xb5, 0x2f, 0xfd, 0, 0x38, 0x65, 0, 0, 0x0d, 0xf0,
                    0x07, 'a',  0xff, 0,    0, 0x54, 1,    0, 0, 1};
  const Data data(4 * 0x7f00, 'a');
  EXPECT_TRUE(by_codec({zstd}, stored, data.size()) == data);
  EXPECT_TRUE(gives(Chain{{zstd}}, stored, data));
}

TEST_P(Decoders, ZstdFramesMayBeSeveralEmptyOrSkipped) {
  const Data first = mixture(3000, random_), second = mixture(500, random_);
  const Data skipped{0x53, 0x2a, 0x4d, 0x18, 2, 0, 0, 0, 7, 7};
  const Data stored = joined({zstd_of(first, {}), skipped, zstd_of({}, {{ZSTD_c_checksumFlag, 1}}),
                              zstd_of(second, {{ZSTD_c_contentSizeFlag, 0}})});
  EXPECT_TRUE(gives(Chain{{zstd}}, stored, joined({first, second})));
}

TEST_P(Decoders, ShortStreamsAndTheirChecksums) {
  for (size_t bytes = 1; bytes < 80; ++bytes) {
    const Data data = mixture(bytes, random_);
    ASSERT_TRUE(gives(Format::lz4, lz4_of(data, 0), data));
    for (auto [kind, stored, from_end] : {std::tuple{zlib, deflate_of(data, 6, 0, 15), 1},
                                          {gzip, deflate_of(data, 6, 0, 31), 5},
                                          {zstd, zstd_of(data, {{ZSTD_c_checksumFlag, 1}}), 1},
                                          {crc32c, encode(Chain{{crc32c}}, data), 1}}) {
      ASSERT_TRUE(gives(Chain{{kind}}, stored, data)) << bytes;
      stored.end()[-from_end] ^= 4;
      ASSERT_FALSE(decoded(Chain{{kind}}, stored, bytes)) << bytes;
    }
  }
}

TEST_P(Decoders, GzipMayHaveANameAndMore) {
  Data text{'a', 'b', 0};
  gz_header header{};
  header.extra = header.name = header.comment = text.data();
  header.extra_len = 3;
  const Data data = mixture(999, random_);
  EXPECT_TRUE(gives(Chain{{gzip}}, deflate_of(data, 6, 0, 31, 1, &header), data));
}

TEST_P(Decoders, BloscWithEachCompressorAndShuffle) {
  for (const char* compressor : {"lz4", "lz4hc", "zlib", "zstd"}) {
    for (const int planes : {BLOSC_NOSHUFFLE, BLOSC_SHUFFLE, BLOSC_BITSHUFFLE}) {
      for (const size_t item_bytes : {1, 2, 3, 4, 8, 16, 20}) {
        const size_t items = 8 * (130 + random_() % 40) + (random_() % 2 == 0 ? 0 : 3);
        const Data data = mixture(items * item_bytes + random_() % 2, random_);
        const Data stored = blosc_of(data, compressor, static_cast<int>(random_() % 10), planes,
                                     item_bytes, 512 * item_bytes);
        ASSERT_TRUE(gives(Chain{{blosc}}, stored, data)) << compressor << planes << item_bytes;
      }
    }
  }
}

TEST_P(Decoders, FramingsAndFilters) {
  std::vector<Chain> chains{{}, {{lz4}}, {{lz4_blocks}, {crc32c}}};
  for (const int64_t item : {1, 2, 3, 4, 8, 12}) {
    const TileCodec turn{
        .kind = transpose, .item_bytes = item, .shape = {24 / item, 7, 59}, .order = {2, 0, 1}};
    chains.push_back({turn, {.kind = shuffle, .item_bytes = item}, {lz4}});
    chains.push_back({{.kind = shuffle, .item_bytes = item + 4}});
    for (const Inner inner : {Inner::none, Inner::lz4, Inner::zstd})
      chains.push_back({{.kind = bitshuffle, .item_bytes = item, .inner = inner}});
    for (const bool swapped : {false, true}) {
      const TileCodec::Differences differences{.bytes = item, .swapped = swapped};
      if (item % 3 != 0)
        chains.push_back({{.kind = delta, .item_bytes = item, .differences = differences}});
    }
  }
  for (const Chain& chain : chains) {
    const Data data = mixture(24 * 7 * 59, random_);
    ASSERT_TRUE(gives(chain, encode(chain, data), data)) << &chain - chains.data();
  }
}

// It is short, since it also runs under ThreadSanitizer.
TEST_P(Decoders, EveryKindOfBlock) {
  for (const Data& data : samples(6000, random_)) {
    EXPECT_TRUE(gives(Format::lz4, lz4_of(data, 0), data));
    for (const int level : {0, 5})
      EXPECT_TRUE(gives(Chain{{gzip}}, deflate_of(data, level, 0, 31, 3), data));
    EXPECT_TRUE(gives(Chain{{zlib}}, deflate_of(data, 1, Z_FIXED, 15, 2), data));
    for (const int level : {-1, 3, 19}) {
      const Data stored = zstd_of(
          data, {{ZSTD_c_compressionLevel, level}, {ZSTD_c_checksumFlag, 1}}, level == 3 ? 1 : 5);
      EXPECT_TRUE(gives(Chain{{zstd}}, stored, data));
    }
  }
}

TEST_P(Decoders, AChainThatTheyCanUndoOnlyInPartIsLeftToTheCpu) {
  const Data data = mixture(2000, random_);
  const TileCodec::Differences floats{TileCodec::Differences::Of::floats, 4};
  for (const Chain& chain :
       {Chain{{.kind = delta, .item_bytes = 4, .differences = floats}, {lz4}},
        Chain{{.kind = transpose, .shape = {30, 70}, .order = {1, 0}}, {lz4}}}) {
    EXPECT_TRUE(TileTasks::obstacle_in(chain, 2000));
    EXPECT_FALSE(decoded(chain, encode(chain, data), data.size()));
  }
}

TEST_P(Decoders, AStreamOfAnotherSizeIsRejected) {
  const Data data = mixture(2000, random_);
  for (const size_t bytes : {1, 1999, 2001}) {
    EXPECT_FALSE(decoded(Format::lz4, lz4_of(data, 0), bytes));
    EXPECT_FALSE(decoded(Format::deflate, deflate_of(data, 6, 0, -15), bytes));
    EXPECT_FALSE(decoded(Chain{{zstd}}, zstd_of(data, {{ZSTD_c_contentSizeFlag, 0}}), bytes));
  }
}

TEST_P(Decoders, MutationsAreRejectedOrDecodedAsTheLibrariesDo) {
  const auto level = [&](u32 most) { return static_cast<int>(1 + random_() % most); };
  compare_mutations(Format::lz4, [&](const Data& data) { return lz4_of(data, level(9)); }, by_lz4);
  for (const auto library : {by_zlib, by_isal}) {
    compare_mutations(
        Format::deflate, [&](const Data& data) { return deflate_of(data, level(9), 0, -15); },
        library);
  }
  for (int round = 0; round < 3; ++round) {
    compare_mutations(
        Chain{{zstd}},
        [&](const Data& data) {
          return zstd_of(data, {{ZSTD_c_compressionLevel, level(19)}}, 1 + round);
        },
        std::bind_front(by_codec, TileCodec{zstd}));
  }
  compare_mutations(
      Chain{{blosc}},
      [&](const Data& data) { return blosc_of(data, "lz4", 5, level(2), level(4), 512); },
      std::bind_front(by_codec, TileCodec{blosc}));
}

INSTANTIATE_TEST_SUITE_P(, Decoders, testing::Values("emulated", "cuda"),
                         [](const auto& device) { return device.param; });

}  // namespace
}  // namespace flowrun
