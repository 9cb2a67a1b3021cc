// How a chunk fills mirrors and is filled from them. It holds their parts until the GPU is done.
#include "runtime/engine/chunk_work.hpp"

namespace flowrun {

bool ChunkWork::find_in_mirror(Slot& slot, size_t k, Range bytes) const {
  const Instance& instance = segment_.instances[k];
  if (instance.mirror < 0 || instance.fills_mirror) return false;
  slot.mirrored[k] = gpu_->mirrors[instance.mirror]->find(bytes);
  return !slot.mirrored[k].empty();
}

void ChunkWork::copy_mirrored(Slot& slot) const {
  for (size_t k = 0; k < segment_.instances.size(); ++k) {
    const Instance& instance = segment_.instances[k];
    const Range bytes = bytes_in(k, slot.ranges.instances[k]);
    if (instance.fills_mirror && !bytes.empty())
      slot.mirrored[k] = gpu_->mirrors[instance.mirror]->make_room(bytes);
    for (const std::shared_ptr<Mirror::Part>& part : slot.mirrored[k]) {
      const int64_t begin = std::max(bytes.begin, part->bytes.begin);
      const int64_t size = std::min(bytes.end, part->bytes.end) - begin;
      u8* own = slot.buffers[k].data + (begin - bytes.begin);
      u8* kept = part->data + (begin - part->bytes.begin);
      instance.fills_mirror ? slot.lane->copy(kept, own, size) : slot.lane->copy(own, kept, size);
    }
  }
}

void ChunkWork::release_mirrored(Slot& slot) const {
  for (size_t k = 0; k < segment_.instances.size(); ++k) {
    const Instance& instance = segment_.instances[k];
    if (instance.fills_mirror) gpu_->mirrors[instance.mirror]->publish(slot.mirrored[k]);
    slot.mirrored[k].clear();
  }
}

}  // namespace flowrun
