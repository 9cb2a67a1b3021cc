#pragma once

#include "runtime/base/arena_jobs.hpp"
#include "runtime/io/endpoints.hpp"

namespace flowrun {

enum class Compression : std::uint8_t { none, gzip, zstd };

// By the extension, .gz or .zst.
Compression compression_of(const std::string& path);
std::string without_compression(const std::string& path);

// Compresses blocks in the arena of the thread that made it, each as a member of its own. They lie
// at fixed places in the data, so the result depends neither on how it arrives nor on the threads.
class Compressor {
 public:
  using Emit = std::function<void(ConstBytes)>;
  static constexpr int64_t kBytesPerThread = int64_t{5} << 20;

  Compressor(Compression kind, int threads) : kind_{kind}, threads_{threads} {}

  void add(ConstBytes bytes, const Emit& emit);
  void finish(const Emit& emit);

  // A member that holds `bytes` as they are, so its size depends only on theirs.
  std::string stored(std::string_view bytes) const;

 private:
  void submit();

  Compression kind_;
  int threads_;
  std::vector<u8> block_;
  ArenaJobs<std::vector<u8>> members_;
};

}  // namespace flowrun
