#include <zstd.h>
#include <zstd_errors.h>

#include <memory>

#include "runtime/io/codecs/steps.hpp"

namespace flowrun::codecs {

// Each thread keeps its contexts, which cost more to make than a small block does to code.
size_t from_zstd(const TileCodec&, ConstBytes from, Bytes to) {
  thread_local const std::shared_ptr<ZSTD_DCtx> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
  if (!context) throw std::bad_alloc{};
  const size_t size =
      ZSTD_decompressDCtx(context.get(), to.data(), to.size(), from.data(), from.size());
  if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) oversized();
  if (ZSTD_getErrorCode(size) == ZSTD_error_checksum_wrong) wrong_checksum();
  if (ZSTD_isError(size) != 0) damaged();
  return size;
}

size_t to_zstd(const TileCodec& codec, ConstBytes from, Bytes to) {
  thread_local const std::shared_ptr<ZSTD_CCtx> context{ZSTD_createCCtx(), ZSTD_freeCCtx};
  if (!context) throw std::bad_alloc{};
  const size_t size =
      ZSTD_compressCCtx(context.get(), to.data(), to.size(), from.data(), from.size(), codec.level);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc{};  // since there is room enough
  return size;
}

}  // namespace flowrun::codecs
