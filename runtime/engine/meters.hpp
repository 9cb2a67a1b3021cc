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
  void add_work(Stage stage, double seconds) { of(stage).work += seconds; }
  // Time on something of which there is one, such as a disk. Overlaps count once.
  void add_span(Stage stage, double begin, double end);
  void add_bytes(Stage stage, int64_t bytes) { of(stage).bytes += bytes; }

  void add_to(Report& report) const;

  std::atomic<int64_t> bytes_read = 0;
  std::atomic<int64_t> bytes_written = 0;
  std::atomic<int64_t> clipped = 0;

 private:
  struct alignas(64) Meter {
    std::atomic<double> work = 0;
    std::atomic<int64_t> bytes = 0;
    std::mutex mutex;
    double spans = 0;
    double latest = 0;
  };

  Meter& of(Stage stage) { return meters_[static_cast<size_t>(stage)]; }

  int threads_;
  std::array<Meter, 5> meters_;
};

}  // namespace flowrun
