#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <flowrun/report.hpp>
#include <mutex>
#include <vector>

#include "runtime/base/range.hpp"

namespace flowrun {

enum class Stage : std::uint8_t { read, upload, compute, download, write };

// Seconds on a steady clock.
inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Events for Perfetto, one row for each slot.
class Trace {
 public:
  void add(Stage stage, int row, int64_t chunk, double begin, double end);
  std::string json() const;

 private:
  struct Span {
    Stage stage;
    int row;
    int64_t chunk;
    double begin;
    double end;
  };

  double origin_ = now();
  mutable std::mutex mutex_;
  std::vector<Span> spans_;
};

// How busy each stage is. Any thread may add to it.
class Meters {
 public:
  explicit Meters(int threads) : threads_{threads} {}

  // Time on a CPU worker, of which there are several.
  void add_work(Stage stage, double seconds) { own(stage).work += seconds; }
  // The same on one of `threads` others, if there are any.
  void add_work(Stage stage, double seconds, int threads) {
    add_work(stage, threads > 0 ? seconds * threads_ / threads : seconds);
  }
  // Time on something of which there is one, such as a disk. Overlaps count once.
  void add_span(Stage stage, double begin, double end);
  void add_bytes(Stage stage, int64_t bytes) { own(stage).bytes += bytes; }
  int64_t bytes(Stage stage) const;

  void add_to(Report& report) const;

  std::atomic<int64_t> clipped = 0;

 private:
  static constexpr size_t kStages = 5;

  struct Tally {
    std::atomic<double> work = 0;
    std::atomic<int64_t> bytes = 0;
  };
  // Threads count apart, since a shared counter would cost more than a small chunk.
  struct alignas(64) Shard {
    std::array<Tally, kStages> stages;
  };
  struct alignas(64) Spans {
    std::mutex mutex;
    double seconds = 0;
    double latest = 0;
  };

  Tally& own(Stage stage);

  int threads_;
  std::array<Shard, 32> shards_;
  std::array<Spans, kStages> spans_;
};

}  // namespace flowrun
