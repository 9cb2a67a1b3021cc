#include "runtime/io/compress.hpp"

#include <zstd.h>

#include <filesystem>
#include <utility>

#include "runtime/base/text.hpp"
#include "runtime/io/deflate.hpp"
#include "runtime/io/formats/bytes.hpp"

namespace flowrun {
namespace {

constexpr size_t kBlockBytes = MiB;

// With room enough for the output, only a lack of memory can make it fail.
std::vector<u8> zstd_frame(ConstBytes from) {
  thread_local const std::shared_ptr<ZSTD_CCtx> context{ZSTD_createCCtx(), ZSTD_freeCCtx};
  if (!context) throw std::bad_alloc{};
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::vector<u8> frame(ZSTD_compressBound(from.size()));
  const size_t size =
      ZSTD_compress2(context.get(), frame.data(), frame.size(), from.data(), from.size());
  if (ZSTD_isError(size) != 0) throw std::bad_alloc{};
  frame.resize(size);
  return frame;
}

// The library has no level that never compresses. This is RFC 8878's frame of raw blocks.
std::string stored_zstd_frame(std::string_view bytes) {
  constexpr char kOneSegmentWithItsSize = '\xa0';
  std::string frame =
      to_bytes<u32>(ZSTD_MAGICNUMBER) + kOneSegmentWithItsSize + to_bytes<u32>(bytes.size());
  do {
    const std::string_view block = bytes.substr(0, ZSTD_BLOCKSIZE_MAX);
    bytes.remove_prefix(block.size());
    frame += to_bytes<u32>(block.size() << 3 | (bytes.empty() ? 1 : 0)).substr(0, 3).append(block);
  } while (!bytes.empty());
  return frame;
}

}  // namespace

Compression compression_of(const std::string& path) {
  const std::string extension = lower_case(std::filesystem::path{path}.extension().native());
  return extension == ".gz"    ? Compression::gzip
         : extension == ".zst" ? Compression::zstd
                               : Compression::none;
}

std::string without_compression(const std::string& path) {
  return compression_of(path) == Compression::none ? path : path.substr(0, path.rfind('.'));
}

void Compressor::add(ConstBytes bytes, const Emit& emit) {
  while (!bytes.empty()) {
    if (block_.size() == kBlockBytes) {
      // With one for each thread, they would all wait for the slowest.
      if (std::cmp_greater(members_.size(), 2 * threads_)) emit(members_.take_oldest());
      submit();
    }
    const ConstBytes piece = bytes.first(std::min(bytes.size(), kBlockBytes - block_.size()));
    block_.reserve(kBlockBytes);
    block_.insert(block_.end(), piece.begin(), piece.end());
    bytes = bytes.subspan(piece.size());
  }
}

void Compressor::finish(const Emit& emit) {
  submit();
  while (members_.size() > 0) emit(members_.take_oldest());
}

std::string Compressor::stored(std::string_view bytes) const {
  return kind_ == Compression::zstd ? stored_zstd_frame(bytes) : stored_gzip_member(bytes);
}

void Compressor::submit() {
  members_.add([kind = kind_, block = std::exchange(block_, {})] {
    return kind == Compression::gzip ? deflated(block, Wrapper::gzip) : zstd_frame(block);
  });
}

}  // namespace flowrun
