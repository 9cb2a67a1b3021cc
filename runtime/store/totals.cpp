#include "runtime/store/totals.hpp"

#include <unistd.h>

#include <cstring>

namespace flowrun {

// A narrow row is updated too often for a file, and is no larger than the code that does it.
Totals::Totals(const StoreSpace& space, int64_t bytes)
    : bytes_{bytes}, room_{bytes <= kPageBytes ? Reservation{} : space.memory->try_reserve(bytes)} {
  if (room_) {
    memory_ = allocate_host(bytes);
    in_parallel(bytes, 2 * MiB,
                [&](Range part) { std::memset(memory_.get() + part.begin, 0, part.size()); });
    return;
  }
  file_ = space.open_scratch();
  if (ftruncate(file_.descriptor(), bytes) != 0) file_.fail("extend", errno);
}

void Totals::archive(Archive& archive) const {
  for (int64_t at = 0; at < bytes_; at += kStripOf<u8>) {
    const Range strip{at, std::min(at + kStripOf<u8>, bytes_)};
    update<u8>(strip, [&](u8* bytes) { archive.raw(bytes, strip.size()); });
  }
}

}  // namespace flowrun
