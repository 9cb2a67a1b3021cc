#include "runtime/io/mapping.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

std::array<std::atomic<const Mapping*>, 32> all_mappings;

bool replace_mapping(const Mapping* old, const Mapping* next) {
  return std::ranges::any_of(all_mappings, [=](std::atomic<const Mapping*>& entry) {
    const Mapping* expected = old;
    return entry.compare_exchange_strong(expected, next);
  });
}

int64_t page_faults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

}  // namespace

void Mapping::handle_lost_pages() {
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int number, siginfo_t* fault, void*) {
    static std::atomic_flag has_complained;
    const auto* address = static_cast<const u8*>(fault->si_addr);
    for (const Mapping* one : all_mappings) {
      if (one == nullptr || address < one->start_ || address >= one->start_ + one->size_) continue;
      while (has_complained.test_and_set()) pause();
      std::ignore = write(STDERR_FILENO, one->complaint_.data(), one->complaint_.size());
      _exit(1);
    }
    std::signal(number, SIG_DFL);
    std::raise(number);
  };
  sigaction(SIGBUS, &action, nullptr);
}

Mapping::Mapping(u8* start, int64_t size, int64_t skipped, const std::string& name)
    : start_{start},
      size_{size},
      skipped_{skipped},
      complaint_{"flowrun: " + failure_text("read", name, 0) + ", or its disk failed\n"} {}

std::unique_ptr<Mapping> Mapping::of(const File& file, int64_t offset, int64_t bytes) {
  void* start = mmap(nullptr, offset + bytes, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (start == MAP_FAILED) return nullptr;
  std::unique_ptr<Mapping> mapping{
      new Mapping{static_cast<u8*>(start), offset + bytes, offset, file.name()}};
  if (!replace_mapping(nullptr, mapping.get()) || !mapping->has_large_pages()) return nullptr;
  return mapping;
}

// Mapping small pages costs more than copying them. The cache's size of page depends on the file
// system and on how the file got there, and shows only in the number of faults.
bool Mapping::has_large_pages() const {
  constexpr int kProbes = 8;
  constexpr int64_t kSpan = 512 * KiB;
  constexpr int64_t kFaultedAround = 64 * KiB;  // what one fault maps of small pages
  const int64_t allowed = page_faults() + 2 * kProbes;
  for (int probe = 0; probe < kProbes; ++probe) {
    const int64_t begin = round_down(skipped_ + (size_ - skipped_) / kProbes * probe, kSpan);
    for (int64_t at = begin; at < std::min(begin + kSpan, size_); at += kFaultedAround) {
      [[maybe_unused]] const u8 touched = static_cast<const volatile u8*>(start_)[at];
    }
    if (page_faults() > allowed) return false;
  }
  return true;
}

Mapping::~Mapping() {
  replace_mapping(this, nullptr);
  munmap(start_, size_);
}

void Mapping::reach(Range bytes) const {
  constexpr int64_t kStep = 16 * MiB;
  constexpr int64_t kLag = 3 * kStep;  // other cores may still be reading that far back
  const Range passed{round_down(skipped_ + bytes.begin, kStep) - kLag,
                     round_down(skipped_ + bytes.end, kStep) - kLag};
  if (const Range left = passed.clamped(size_); !left.empty())
    madvise(start_ + left.begin, left.size(), MADV_DONTNEED);
}

}  // namespace flowrun
