#include "runtime/io/deflate.hpp"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <limits>
#include <memory>

#include "runtime/io/formats/bytes.hpp"

namespace flowrun {

std::vector<u8> deflated(ConstBytes from, Wrapper wrapper) {
  constexpr size_t kHeadersAndTrailer = 1024;
  std::vector<u8> to(from.size() + from.size() / 1024 + kHeadersAndTrailer);
  std::vector<u8> workspace(ISAL_DEF_LVL3_DEFAULT);
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->level = 3;  // at 1 and 2, about one process in 250 gives other bytes, by its addresses
  stream->level_buf = workspace.data();
  stream->level_buf_size = workspace.size();
  stream->gzip_flag = wrapper == Wrapper::gzip ? IGZIP_GZIP : IGZIP_ZLIB;
  stream->end_of_stream = 1;
  stream->next_in = const_cast<u8*>(from.data());
  stream->avail_in = from.size();
  stream->next_out = to.data();
  stream->avail_out = to.size();
  if (isal_deflate_stateless(stream.get()) != COMP_OK) throw std::bad_alloc{};
  to.resize(stream->total_out);
  return to;
}

// The library has no level that never compresses. These are RFC 1951's stored blocks.
std::string stored_gzip_member(std::string_view bytes) {
  std::string member{"\x1f\x8b\x08\0\0\0\0\0\0\xff", 10};
  std::string_view rest = bytes;
  do {
    const std::string_view block = rest.substr(0, std::numeric_limits<u16>::max());
    rest.remove_prefix(block.size());
    member += to_bytes<u8>(rest.empty() ? 1 : 0) + to_bytes<u16>(block.size()) +
              to_bytes<u16>(~block.size()).append(block);
  } while (!rest.empty());
  const u32 checksum = crc32_gzip_refl(0, reinterpret_cast<const u8*>(bytes.data()), bytes.size());
  return member + to_bytes(checksum) + to_bytes<u32>(bytes.size());
}

}  // namespace flowrun
