#include "runtime/engine/staging.hpp"

#include <atomic>
#include <thread>

namespace flowrun {

Staging::Staging(Accelerator& gpu, StagingPlan plan)
    : piece_bytes_{plan.piece_bytes},
      pitch_{plan.piece_bytes + plan.overhang},
      memory_{gpu.allocate_pinned(plan.bytes())},
      stations_(plan.threads) {
  for (Station& station : stations_) {
    for (std::unique_ptr<Event>& event : station.copied) event = gpu.make_event(false);
  }
}

// A thread keeps to the station that it last found free.
size_t Staging::lock_a_station() {
  static std::atomic<size_t> threads = 0;
  thread_local size_t choice = threads++;
  for (size_t tried = 0; tried < stations_.size(); ++tried, ++choice) {
    if (stations_[choice % stations_.size()].mutex.try_lock()) return choice % stations_.size();
  }
  stations_[choice % stations_.size()].mutex.lock();
  return choice % stations_.size();
}

// One piece crosses the bus while the one before it is taken.
void Staging::download(Lane& lane, const u8* from, Range bytes,
                       const std::function<void(int64_t, ConstBytes)>& take) {
  const size_t own = lock_a_station();
  Station& station = stations_[own];
  const std::scoped_lock lock{std::adopt_lock, station.mutex};
  const auto await = [&](int64_t at) {
    const size_t side = at / piece_bytes_ % station.copied.size();
    while (!station.copied[side]->done()) std::this_thread::yield();
    return std::pair{
        Bytes{piece_of(own, side), static_cast<size_t>(std::min(piece_bytes_, bytes.end - at))},
        station.copied[side].get()};
  };
  for (int64_t at = bytes.begin; at < bytes.end + piece_bytes_; at += piece_bytes_) {
    if (at < bytes.end) {
      const auto [piece, copied] = await(at);
      lane.copy(piece.data(), from + at, std::ssize(piece));
      lane.record(*copied);
    }
    if (at > bytes.begin) take(at - piece_bytes_, await(at - piece_bytes_).first);
  }
}

void Staging::upload(Lane& lane, u8* to, int64_t bytes, const std::function<void(Bytes)>& fill) {
  upload(lane, to, [&](Bytes room) {
    fill(room.first(bytes));
    return bytes;
  });
}

int64_t Staging::upload(Lane& lane, u8* to, const std::function<int64_t(Bytes)>& fill) {
  const size_t own = lock_a_station();
  Station& station = stations_[own];
  const std::scoped_lock lock{std::adopt_lock, station.mutex};
  const size_t side = station.uploads++ % station.copied.size();
  u8* piece = piece_of(own, side);
  while (!station.copied[side]->done()) std::this_thread::yield();
  const int64_t bytes = fill({piece, static_cast<size_t>(pitch_)});
  lane.copy(to, piece, bytes);
  lane.record(*station.copied[side]);
  return bytes;
}

}  // namespace flowrun
