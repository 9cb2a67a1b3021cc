#pragma once

#include <memory>

#include "runtime/io/zstd_frames.hpp"

namespace flowrun {

// Whether a regular file starts as gzip or Zstandard data does.
bool is_compressed(const File& file);

// The bytes of a file or a pipe, unwrapped if they turn out to be gzip or Zstandard. Damaged data
// throws InputError. Several threads are only for a regular file, which they read as ZstdFrames.
std::shared_ptr<Feed> decompressed(File file, const Decoders& decoders = {});

}  // namespace flowrun
