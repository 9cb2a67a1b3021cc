#include <atomic>

#include "bench/limits.hpp"
#include "bench/measure.hpp"

namespace flowrun::limits {
namespace {

// Threads take turns at the pieces of a file: work(thread's buffer, bytes, offset).
template <class Work>
double seconds_for_pieces(std::int64_t bytes, int threads, std::int64_t piece, const Work& work) {
  const Pages buffers{threads * piece};
  std::atomic<std::int64_t> next = 0;
  return seconds_for([&] {
    in_parallel(threads, [&](int thread) {
      for (auto at = next.fetch_add(piece); at < bytes; at = next.fetch_add(piece)) {
        work(buffers.at(thread * piece), std::min(piece, bytes - at), at);
      }
    });
  });
}

}  // namespace

double cached_read_rate(const std::string& path) {
  const File file{path, O_RDONLY};
  const auto read = [&](char* buffer, std::int64_t bytes, std::int64_t at) {
    file.read(buffer, bytes, at);
  };
  // Which piece is faster depends on the size of a core's cache.
  return file.size() / std::min(seconds_for_pieces(file.size(), cores(), mebibyte / 4, read),
                                seconds_for_pieces(file.size(), cores(), mebibyte, read));
}

double copy_rate(const std::string& from, const std::string& to, std::int64_t bytes,
                 CopyMethod method) {
  const int direct = method.direct ? O_DIRECT : 0;
  const File input{from, O_RDONLY | direct};
  const File output{to, O_WRONLY | O_CREAT | O_EXCL | direct};
  const auto copy = [&](char* buffer, std::int64_t count, std::int64_t at) {
    input.read(buffer, count, at);
    output.write(buffer, count, at);
    // Starting the write-back now overlaps it with the reads.
    if (!method.direct) sync_file_range(output.fd(), at, count, SYNC_FILE_RANGE_WRITE);
  };
  // Writes that extend a file take turns, so reserve it where the file system can.
  double seconds = seconds_for([&] { fallocate(output.fd(), 0, 0, bytes); });
  seconds += seconds_for_pieces(bytes, method.threads, method.piece, copy);
  seconds += seconds_for([&] { require(fsync(output.fd()) == 0, to); });
  return bytes / seconds;
}

double host_memory_bandwidth() {
  const int threads = cores();
  const std::int64_t share = 512 * mebibyte / threads;
  const Pages from{threads * share};
  const Pages to{threads * share};
  const auto copy = [&](int thread) {
    std::memcpy(to.at(thread * share), from.at(thread * share), share);
  };
  return 2 * threads * share / least_seconds_for([&] { in_parallel(threads, copy); });
}

}  // namespace flowrun::limits
