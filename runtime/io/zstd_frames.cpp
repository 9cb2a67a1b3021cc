#include "runtime/io/zstd_frames.hpp"

#include <zstd.h>

#include <flowrun/errors.hpp>

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

constexpr size_t kLargestPiece = 2 * MiB;
constexpr int64_t kWindow = 4 * MiB;

struct Sizes {
  size_t stored = 0;
  size_t decoded = 0;
};

// The whole frames at the start that make about a megabyte. An unknown size looks too large.
Sizes first_frames(ConstBytes bytes) {
  Sizes all;
  while (all.decoded < MiB) {
    const ConstBytes rest = bytes.subspan(all.stored);
    const size_t stored = ZSTD_findFrameCompressedSize(rest.data(), rest.size());
    const u64 decoded = ZSTD_getFrameContentSize(rest.data(), rest.size());
    if (ZSTD_isError(stored) != 0 || decoded > kLargestPiece - all.decoded) break;
    all = {all.stored + stored, all.decoded + decoded};
  }
  return all;
}

}  // namespace

ConstBytes ZstdFrames::next() {
  for (given_ = {}; given_.bytes.empty();) {
    while (!has_ended_ && std::ssize(decoding_) <= threads_) has_ended_ = !submit();
    if (decoding_.size() == 0) break;
    given_ = decoding_.take_oldest();
  }
  return given_.bytes;
}

bool ZstdFrames::submit() {
  Sizes sizes = first_frames(ahead_.bytes);
  if (sizes.stored == 0) {
    const size_t size = std::clamp<int64_t>(file_.size() - position_, 0, kWindow);
    ahead_.memory = std::make_unique_for_overwrite<u8[]>(size);
    file_.read_at(position_, {ahead_.memory.get(), size});
    ahead_.bytes = {ahead_.memory.get(), size};
    sizes = first_frames(ahead_.bytes);
    if (sizes.stored == 0) return false;
  }
  decoding_.add([sizes, from = ahead_] {
    const std::shared_ptr<u8[]> to = std::make_unique_for_overwrite<u8[]>(sizes.decoded);
    const size_t size = ZSTD_decompress(to.get(), sizes.decoded, from.bytes.data(), sizes.stored);
    if (ZSTD_isError(size) != 0) throw InputError{ZSTD_getErrorName(size)};
    return Piece{to, {to.get(), size}};
  });
  ahead_.bytes = ahead_.bytes.subspan(sizes.stored);
  position_ += static_cast<int64_t>(sizes.stored);
  return true;
}

}  // namespace flowrun
