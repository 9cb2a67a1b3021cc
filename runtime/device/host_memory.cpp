#include "runtime/device/host_memory.hpp"

#include <sys/mman.h>

#include <flowrun/errors.hpp>
#include <fstream>

#include "runtime/base/cgroup.hpp"
#include "runtime/base/linux.hpp"
#include "runtime/base/parallel.hpp"
#include "runtime/base/recent.hpp"
#include "runtime/base/text.hpp"
#include "runtime/device/step.hpp"

namespace flowrun {
namespace {

constexpr int64_t kHugePage = 2 * MiB;

void* map_pages(int64_t bytes) {
  return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

u8* checked(void* mapping, int64_t bytes) {
  if (mapping == MAP_FAILED)
    throw Error{"can't allocate " + size_text(bytes) + " of host memory; lower host_memory"};
  return static_cast<u8*>(mapping);
}

int64_t read_available() {
  const int64_t limit = memory_quota().value_or(kNoLimit);
  int64_t available = kNoLimit;
  std::ifstream lines{"/proc/meminfo"};
  for (std::string word; lines >> word;) {
    if (word == "MemAvailable:" && lines >> available) return std::min(available * KiB, limit);
  }
  return std::min(4 * GiB, limit);
}

}  // namespace

Memory allocate_host(int64_t bytes) {
  if (bytes == 0) return nullptr;
  // Faulting in fresh pages would take most of a small job's time, and the heap has used ones. It
  // wouldn't give those to a request for aligned memory.
  if (bytes < 2 * kHugePage) {
    size_t room = round_up(bytes, kPageBytes) + kPageBytes;
    const auto block = std::shared_ptr{std::make_unique_for_overwrite<u8[]>(room)};
    void* start = block.get();
    return {block, static_cast<u8*>(std::align(kPageBytes, bytes, start, room))};
  }
  const size_t mapped = bytes + kHugePage;
  void* base = checked(map_pages(bytes + kHugePage), bytes);
  void* start = base;
  size_t room = mapped;
  madvise(std::align(kHugePage, bytes, start, room), bytes, MADV_HUGEPAGE);
  return {static_cast<u8*>(start), [=](u8*) { munmap(base, mapped); }};
}

GrowingMemory::~GrowingMemory() {
  if (data_ != nullptr) munmap(data_, size_);
}

void GrowingMemory::resize(int64_t bytes) {
  bytes = round_up(std::max<int64_t>(bytes, 1), kPageBytes);
  data_ = checked(data_ != nullptr ? mremap(data_, size_, bytes, MREMAP_MAYMOVE) : map_pages(bytes),
                  bytes);
  size_ = bytes;
  if (size_ >= 2 * kHugePage) madvise(data_, size_, MADV_HUGEPAGE);
}

void PageScout::run_ahead(u8* data, int64_t size, Range bytes) {
  constexpr int64_t kLead = 64 * MiB;
  if (size < 2 * kHugePage) return;
  u8* first = data + -reinterpret_cast<std::uintptr_t>(data) % kHugePage;
  in_parallel(bytes.size(), 4 * kHugePage, [&](Range part) {
    const int64_t end =
        std::min(bytes.begin + part.end + kLead, data + size - first - kHugePage + 1);
    for (int64_t at = reached_; at < end; at = reached_) {
      if (reached_.compare_exchange_weak(at, at + kHugePage))
        madvise(first + at, kHugePage, MADV_POPULATE_WRITE);
    }
  });
}

int64_t available_host_memory() {
  static RecentReading available;
  return available.get(read_available);
}

}  // namespace flowrun
