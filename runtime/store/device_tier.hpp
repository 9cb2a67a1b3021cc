#pragma once

#include <map>
#include <mutex>

#include "runtime/device/device_copy.hpp"
#include "runtime/io/gathered_source.hpp"

namespace flowrun {

class Accelerator;
class Lane;

// The bytes of a store, a spill or a source that lie on a GPU. What it has no room for stays with
// the host. Byte k lies at k modulo the capacity, and is taken only if that overwrites nothing
// ahead of a cursor. So it is a ring while all cursors move, and keeps the first bytes for one that
// waits for a later pass. A Plan owns it, a run lends it memory, and any thread may call it.
class DeviceTier {
 public:
  using Cursor = size_t;

  // Bytes that lie one after another, or that are all missing.
  struct Run {
    u8* data;  // none if they are missing
    int64_t bytes;
  };

  explicit DeviceTier(int64_t capacity) : capacity_{capacity} {}

  int64_t capacity() const { return capacity_; }
  // Whoever reads or writes it has a cursor, which mustn't pass a chunk that is in flight.
  Cursor add_cursor(int64_t start);
  // Starts a run, with nothing held. Without memory it takes nothing.
  void place_in(Accelerator& gpu, u8* memory);
  void advance(Cursor cursor, int64_t position);

  // Whether these bytes may be copied to their places. They are published once they have arrived.
  bool claim(Range bytes);
  void publish(Range bytes);
  Run place_of(Range bytes) const;  // of the first of them
  Run find(Range bytes) const;      // likewise, if those are held
  // Waits for the bus, so it is only for the likes of a checkpoint.
  void read(int64_t offset, Bytes to) const;

 private:
  int64_t capacity_;
  std::vector<int64_t> starts_;
  Accelerator* gpu_ = nullptr;
  u8* memory_ = nullptr;
  mutable std::mutex mutex_;
  std::vector<int64_t> cursors_;
  std::map<int64_t, int64_t> held_;  // the beginning of each range, by its end
};

// How a segment's source or sink reaches a tier. A default one has none, and misses everything.
struct TierAccess {
  struct Claim {
    DeviceTier* tier;
    Range bytes;
  };

  DeviceTier* tier = nullptr;
  DeviceTier::Cursor cursor = 0;
  GatheredSource::Runs runs{};  // where its bytes lie in the tier, if not in their own order
  bool keeps_uploads = false;   // it is a source's, which puts in the tier what it missed there
  double share = 0;             // of its bytes, that the plan expects not to cross the bus

  // Adds the copies of the bytes that are held, and names the ranges that are missing.
  void load(Range bytes, u8* to, std::vector<DeviceCopy>& copies,
            const std::function<void(Range)>& missing) const;
  // Enqueues the copies of all the bytes, or else returns false. The claim that it adds is to be
  // published when the lane is done.
  bool store(Lane& lane, Range bytes, const u8* from, std::vector<Claim>& claims) const;
  void release(int64_t before) const {
    if (!runs) tier->advance(cursor, before);
  }
};

// Whether the first runs of a stream of so many bytes are copied faster than the bus would take
// them.
bool has_long_runs(const GatheredSource::Runs& runs, int64_t bytes);

}  // namespace flowrun
