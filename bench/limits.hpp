#pragma once

#include <cstdint>
#include <string>

// What the hardware allows, measured with none of flowrun's code. Rates are in bytes per second.
namespace flowrun::limits {

struct CopyMethod {
  bool direct;
  int threads;
  std::int64_t piece;
};

// A cached file read by every core, going nowhere.
double cached_read_rate(const std::string& path);

// The first `bytes` of a file copied to a new one and synced. Direct I/O needs aligned sizes.
double copy_rate(const std::string& from, const std::string& to, std::int64_t bytes,
                 CopyMethod method);

// A cached file moved to the GPU through small pinned slots, not counting set-up.
double feed_rate(const std::string& path);

// Pinned memory to the GPU.
double bus_rate();

// Each way, with both at once.
double duplex_rate();

// Large copies, counting the bytes read and the bytes written.
double host_memory_bandwidth();
double device_memory_bandwidth();

void create_context();

}  // namespace flowrun::limits
