#include "runtime/device/host_memory.hpp"

#include <sys/mman.h>

#include <flowrun/errors.hpp>
#include <fstream>
#include <sstream>

#include "runtime/base/text.hpp"
#include "runtime/device/step.hpp"

namespace flowrun {
namespace {

int64_t number_in(const std::string& path) {
  int64_t number = 0;
  return std::ifstream{path} >> number ? number : kNoLimit;
}

// The least limit of this process's cgroup and its ancestors, in either version's layout.
int64_t cgroup_limit() {
  int64_t limit = kNoLimit;
  std::ifstream groups{"/proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    const std::string root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    const std::string file = unified ? "/memory.max" : "/memory.limit_in_bytes";
    const std::string group = line.substr(line.find('/')) + "/";
    for (size_t end = 0; end != std::string::npos; end = group.find('/', end + 1)) {
      limit = std::min(limit, number_in(std::string{root}.append(group, 0, end).append(file)));
    }
  }
  return limit;
}

}  // namespace

Memory allocate_host(int64_t bytes) {
  constexpr int64_t kHugePage = 2 * MiB;
  if (bytes == 0) return nullptr;
  // Faulting in fresh pages would take most of a small job's time, and the heap has used ones.
  if (bytes < 2 * kHugePage) {
    constexpr std::align_val_t kAlignment{kPageBytes};
    return {static_cast<u8*>(operator new(round_up(bytes, kPageBytes), kAlignment)),
            [](u8* data) { operator delete(data, kAlignment); }};
  }
  const size_t mapped = bytes + kHugePage;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) {
    throw Error{"can't allocate " + size_text(bytes) + " of host memory; lower host_memory"};
  }
  void* start = base;
  size_t room = mapped;
  madvise(std::align(kHugePage, bytes, start, room), bytes, MADV_HUGEPAGE);
  return {static_cast<u8*>(start), [=](u8*) { munmap(base, mapped); }};
}

int64_t available_host_memory() {
  int64_t available = kNoLimit;
  std::ifstream lines{"/proc/meminfo"};
  for (std::string word; lines >> word;) {
    if (word == "MemAvailable:" && lines >> available)
      return std::min(available * KiB, cgroup_limit());
  }
  return std::min(4 * GiB, cgroup_limit());
}

}  // namespace flowrun
