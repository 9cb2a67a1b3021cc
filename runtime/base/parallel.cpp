#include "runtime/base/parallel.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <cstring>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "runtime/base/stop.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

// A large result won't be read while it is in a cache, so its lines needn't be fetched or kept.
void copy_past_cache(u8* to, const u8* from, int64_t bytes) {
  int64_t at = 0;
#ifdef __SSE2__
  constexpr int64_t kLine = 64;
  at = std::min<int64_t>(bytes, -reinterpret_cast<std::uintptr_t>(to) % kLine);
  std::memcpy(to, from, at);
  for (const int64_t end = at + round_down(bytes - at, kLine); at < end; at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
  }
  _mm_sfence();
#endif
  std::memcpy(to + at, from + at, bytes - at);
}

}  // namespace

// The isolation keeps the caller from taking up another chunk while it waits for its helpers.
void in_parallel(int64_t count, int64_t piece, const std::function<void(Range)>& work) {
  if (count <= piece) return work({0, count});
  const StopFlags* flags = StopScope::current();
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(int64_t{0}, count, piece, [&](int64_t at) {
      const StopScope scope{flags};
      throw_if_stopping();
      work({at, std::min(at + piece, count)});
    });
  });
}

void copy_in_parallel(u8* to, std::span<const u8> from) {
  if (std::ssize(from) <= MiB) return static_cast<void>(std::memcpy(to, from.data(), from.size()));
  in_parallel(std::ssize(from), MiB, [&](Range part) {
    copy_past_cache(to + part.begin, &from[part.begin], part.size());
  });
}

}  // namespace flowrun
