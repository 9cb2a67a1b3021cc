#pragma once

#include <condition_variable>
#include <deque>
#include <flowrun/array.hpp>
#include <mutex>

#include "apps/lib/array_io.hpp"

namespace flowrun {

// Hands a pusher's bytes to the job. It holds none of its own, so a full job stops the pusher.
class PushChannel final : public TypedFeed {
 public:
  bool push(const Array& block);
  void close();
  size_t read(Bytes to, const Stopping& stopping) override;
  // The job takes no more.
  void end();

 private:
  std::mutex pushing_;  // keeps two threads' blocks apart
  std::mutex mutex_;
  std::condition_variable changed_;
  ConstBytes offered_;
  const Array* block_ = nullptr;  // that they are from
  bool closed_ = false;
  bool ended_ = false;
};

// A short queue of results.
class PullChannel {
 public:
  // Copies the frames once there is room.
  void put(const Array& frames, const Stopping& stopping);
  void end(std::exception_ptr error);
  bool wait_for(std::chrono::duration<double> time);
  std::optional<Array> pull();

 private:
  bool is_ready() const { return !queue_.empty() || ended_; }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Array> queue_;
  bool ended_ = false;
  std::exception_ptr error_;
};

}  // namespace flowrun
