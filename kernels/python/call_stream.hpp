#pragma once

#include <functional>

#include "runtime/base/range.hpp"

namespace flowrun {

// Where a function's work is enqueued. On the host it is done at once.
//
// A GPU has one such stream, which outlasts jobs. Frameworks keep freed memory for the stream that
// used it, so a stream for each slot would multiply their memory and strand it afterwards. It also
// keeps its order with the default stream, on which a program has most likely set its model up.
class CallStream {
 public:
  CallStream() = default;
  explicit CallStream(int gpu);
  CallStream(const CallStream&) = delete;
  ~CallStream();

  int gpu() const { return gpu_; }
  void* handle() const { return stream_; }

  // What `enqueue` puts on this stream takes its place in the lane's work, even if it throws.
  void within(void* lane, const std::function<void()>& enqueue) const;
  // Pageable memory may be reused once this returns.
  void copy(void* to, const void* from, int64_t bytes) const;
  void await() const;
  bool holds(const void* data) const;

 private:
  int gpu_ = -1;
  void* stream_ = nullptr;
  void* event_ = nullptr;
};

}  // namespace flowrun
