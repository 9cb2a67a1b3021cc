// The GPU's decoders against the libraries: what a decoder accepts, they must decode alike.
//
// The first byte chooses the format and an alignment, and the next two give the size to expect if
// the library can't tell. The rest is a stream.
#include <cstdlib>

#include "tests/device/libraries.hpp"
#include "tests/device/test_device.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace {

using namespace flowrun;
using namespace libraries;
using enum TileCodec::Kind;

constexpr size_t kMost = 1 << 16;

void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace

void parse(const std::string& bytes) {
  static const std::unique_ptr<Accelerator> kDevice = test_platform().open(0);
  static DecodeRig rig{*kDevice, kMost};
  static const std::vector<TileCodec> kFramed{
      {zstd},
      {blosc},
      {zlib},
      {gzip},
      {lz4},
      {lz4_blocks},
      {.kind = bitshuffle, .item_bytes = 2, .inner = TileCodec::Inner::lz4},
      {.kind = bitshuffle, .item_bytes = 3, .inner = TileCodec::Inner::zstd}};
  if (bytes.size() < 4 || bytes.size() > kMost) return;
  const Data header{bytes.begin(), bytes.begin() + 3};
  const Data stored{bytes.begin() + 3, bytes.end()};
  const size_t choice = header[0] % 16;
  const int skew = header[0] / 16;
  const auto size_of = [&](const std::optional<Data>& data) -> int64_t {
    return std::max<size_t>(1, data ? data->size() : header[1] | header[2] << 8);
  };
  if (choice == 0) {
    const int64_t size = size_of(by_lz4(stored, kMost));
    const std::optional<Data> got = rig.decode(decoders::Format::lz4, stored, size, skew);
    require(!got || got == by_lz4(stored, size));
  } else if (choice == 1) {
    const int64_t size = size_of(by_zlib(stored, kMost));
    const std::optional<Data> got = rig.decode(decoders::Format::deflate, stored, size, skew);
    require(!got || (got == by_zlib(stored, size) && got == by_isal(stored, size)));
  } else if (choice - 2 < kFramed.size()) {
    const TileCodec& codec = kFramed[choice - 2];
    const int64_t size = size_of(by_codec(codec, stored, kMost));
    const std::optional<Data> got = rig.decode({&codec, 1}, stored, size, skew);
    require(!got || got == by_codec(codec, stored, size));
  }
}
