#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace flowrun {

struct StageReport {
  std::string name;
  // Work that CPU threads share counts as its time divided by the number of threads.
  double busy_seconds = 0;
  std::int64_t bytes = 0;
};

// The chunks that one device computed.
struct ShareReport {
  int rank = 0;
  int position = 0;  // in the rank's list of GPUs, which the CPU follows
  std::string device;
  std::int64_t chunks = 0;
};

// What a finished run did. With `each`, it covers all the runs.
struct Report {
  std::string device;
  bool resumed = false;  // the figures then cover only this run's part
  int ranks = 1;         // counts are their sum, peaks their greatest, and busy times their mean
  int passes = 0;
  std::int64_t chunks = 0;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  std::int64_t peak_device_bytes = 0;
  std::int64_t peak_host_bytes = 0;
  std::int64_t clipped = 0;
  std::int64_t skipped = 0;  // files of `each` that an earlier run had finished
  double seconds = 0;
  double streaming_seconds = 0;  // from the first read to the last result
  std::array<StageReport, 5> stages{{{"read"}, {"upload"}, {"compute"}, {"download"}, {"write"}}};
  std::vector<ShareReport> shares{};
  // Of inputs that are stored in chunks of their own. One that is absent doesn't count.
  std::int64_t chunks_decoded_on_cpu = 0;
  std::int64_t chunks_decoded_on_device = 0;
  std::int64_t stored_bytes_read = 0;

  void add_share(const ShareReport& share);
  const std::string& bottleneck() const;
  std::string json() const;
  std::string summary() const;
};

struct Progress {
  double seconds = 0;
  std::int64_t bytes = 0;          // read or, if that is more, written
  std::optional<double> fraction;  // unknown while a pipe is being read
};

}  // namespace flowrun
#pragma GCC visibility pop
