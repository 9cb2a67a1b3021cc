#pragma once

#include <map>
#include <mutex>

#include "runtime/device/device.hpp"
#include "runtime/plan/mirrors.hpp"

namespace flowrun {

// Chunks of a source that one segment has uploaded, kept on the GPU for later segments. It is only
// a cache: what it lacks is read again. The earliest part that nobody holds makes way for a new
// one.
class Mirror {
 public:
  struct Part {
    Range bytes;
    u8* data;
  };
  using Parts = std::vector<std::shared_ptr<Part>>;

  Mirror(Accelerator& gpu, const MirrorPlan& plan);

  // Room for these bytes, if there is any. They are published once they have arrived.
  Parts make_room(Range bytes);
  void publish(const Parts& parts);
  // The parts that together hold all of the bytes, or none.
  Parts find(Range bytes);

 private:
  Memory memory_;
  std::mutex mutex_;
  std::vector<u8*> unused_;
  std::multimap<int64_t, std::shared_ptr<Part>> by_end_;
};

}  // namespace flowrun
