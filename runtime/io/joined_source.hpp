#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "runtime/io/formats/format.hpp"

namespace flowrun {

// Decoded arrays, end to end. Each holds memory and a file, so only some are open at once.
class JoinedSource final : public Source {
 public:
  struct Part {
    Decoder decoder;
    int64_t bytes;
  };
  // Readers on both sides of a joint mustn't take turns to reopen their parts.
  static constexpr int kLeastOpen = 2;

  JoinedSource(std::vector<Part> parts, Allowance allowance);

  int64_t memory() const { return most_open_ * largest_memory_; }
  void read(int64_t offset, Bytes to) override;

 private:
  struct Open {
    size_t part;
    std::shared_ptr<Source> source;
    int users = 0;
  };

  Open& acquire(size_t part);
  void release(Open& open);

  std::vector<Part> parts_;
  std::vector<int64_t> ends_;
  int64_t largest_memory_ = 1;
  int64_t most_open_;
  std::mutex mutex_;
  std::condition_variable released_;
  std::list<Open> open_;  // the oldest first
};

}  // namespace flowrun
