// The usual libraries, as the makers and the judges of the decoders' test streams.
#pragma once

#include <blosc.h>
#include <isa-l/igzip_lib.h>
#include <lz4.h>
#include <zlib.h>

#include <flowrun/errors.hpp>

#include "tests/device/decode_rig.hpp"

namespace flowrun::libraries {

using Data = DecodeRig::Data;

// Each of these returns all that a stream holds, if that is valid and at most `most` bytes.

inline std::optional<Data> by_lz4(ConstBytes stored, size_t most) {
  Data data(most + 1);
  const int size = LZ4_decompress_safe(reinterpret_cast<const char*>(stored.data()),
                                       reinterpret_cast<char*>(data.data()),
                                       static_cast<int>(stored.size()), static_cast<int>(most));
  if (size < 0) return std::nullopt;
  data.resize(size);
  return data;
}

inline std::optional<Data> by_zlib(ConstBytes stored, size_t most) {
  Data data(most + 1);
  z_stream stream{};
  inflateInit2(&stream, -MAX_WBITS);
  stream.next_in = const_cast<u8*>(stored.data());
  stream.avail_in = stored.size();
  stream.next_out = data.data();
  stream.avail_out = most;
  const int result = inflate(&stream, Z_FINISH);
  data.resize(stream.total_out);
  inflateEnd(&stream);
  return result == Z_STREAM_END ? std::optional{data} : std::nullopt;
}

inline std::optional<Data> by_isal(ConstBytes stored, size_t most) {
  Data data(most + 1);
  const auto state = std::make_unique_for_overwrite<inflate_state>();
  isal_inflate_init(state.get());
  state->next_in = const_cast<u8*>(stored.data());
  state->avail_in = stored.size();
  state->next_out = data.data();
  state->avail_out = most;
  if (isal_inflate_stateless(state.get()) != ISAL_DECOMP_OK) return std::nullopt;
  data.resize(state->next_out - data.data());
  return data;
}

// flowrun's own table of codecs, which calls those libraries.
inline std::optional<Data> by_codec(const TileCodec& codec, ConstBytes stored, size_t most) try {
  Data data(most);
  data.resize(decode_up_to(codec, stored, data));
  return data;
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace flowrun::libraries
