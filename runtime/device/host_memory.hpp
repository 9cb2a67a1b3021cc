#pragma once

#include <atomic>
#include <memory>

#include "runtime/base/buffer.hpp"
#include "runtime/base/range.hpp"

namespace flowrun {

inline constexpr int64_t kPageBytes = 4096;
inline constexpr int64_t kGpuAlignment = 256;  // as of what cudaMalloc gives

// An allocation on any device. The deleter knows how to free it.
using Memory = std::shared_ptr<u8>;

// Uninitialised, page-aligned, and in huge pages if it is large. Pages cost nothing until touched.
Memory allocate_host(int64_t bytes);

// Pages that move, without being copied, when their number changes.
class GrowingMemory {
 public:
  GrowingMemory() = default;
  GrowingMemory(const GrowingMemory&) = delete;
  ~GrowingMemory();

  u8* data() const { return data_; }
  int64_t size() const { return size_; }
  void resize(int64_t bytes);

 private:
  u8* data_ = nullptr;
  int64_t size_ = 0;
};

// Faults in an array's pages ahead of those who fill it. Threads that came upon one huge page
// together would each clear a copy of it.
class PageScout {
 public:
  // Before `bytes` are written. It stays within `size`, and changes no content.
  void run_ahead(u8* data, int64_t size, Range bytes);

 private:
  std::atomic<int64_t> reached_ = 0;
};

// What this process may still take, given the machine and its cgroup.
int64_t available_host_memory();

}  // namespace flowrun
