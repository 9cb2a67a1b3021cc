// What is particular to large chunks: they may be built in rounds, and leave in pieces.
#include <tbb/task_arena.h>

#include "runtime/base/parallel.hpp"
#include "runtime/engine/chunk_work.hpp"

namespace flowrun {

// What leads up to the step with rounds has that many frames for each one that the plan sees.
void ChunkWork::narrow_to_round(Slot& slot) const {
  for (size_t k = 0; k < segment_.instances.size(); ++k) {
    if (!segment_.instances[k].each_round) continue;
    Range& range = slot.ranges.instances[k];
    const int64_t begin = range.begin * segment_.rounds + slot.round * range.size();
    range = {begin, begin + range.size()};
  }
}

// On a GPU, the next round is uploaded on the other lane while this one's kernels run.
void ChunkWork::next_round(Slot& slot) {
  if (on_gpu_) {
    std::swap(slot.lane, slot.other_lane);
    std::swap(slot.marks, slot.other_marks);
  }
  ++slot.round;
}

void ChunkWork::scatter(Slot& slot, size_t d) {
  const Drain& drain = segment_.drains[d];
  const Output& output = context_.graph.outputs[drain.output];
  const int64_t offset = bytes_in(drain.instance, slot.ranges.drains[d]).begin;
  const Bytes tile = slot.results[d];
  // Where ranks share no file, the tile travels whole and is scattered in its turn.
  u8* whole = nullptr;
  if (const Way way = context_.ways[drain.output]; way != Way::direct && !tile.empty()) {
    slot.tiles.resize(segment_.drains.size());
    whole = (slot.tiles[d] = context_.space.allocate(std::ssize(tile))).get();
    slot.turn.parts.push_back({drain.output, way, offset, std::ssize(tile), whole});
  }
  const auto put = [&](int64_t at, ConstBytes piece) {
    if (whole != nullptr) return static_cast<void>(std::ranges::copy(piece, whole + at));
    const double begin = now();
    const int64_t kept = output.put(offset + at, piece);
    if (output.is_users()) context_.meters.add_bytes(Stage::write, kept);
    note(slot, Stage::write, begin, now(), true);
  };
  if (drain.route != Route::staged) {
    return in_parallel(std::ssize(tile), MiB,
                       [&](Range part) { put(part.begin, tile.subspan(part.begin, part.size())); });
  }
  // A tile that is built in rounds leaves half of the threads to feed the next one.
  const int threads =
      std::max(1, tbb::this_task_arena::max_concurrency() / (segment_.rounds > 1 ? 2 : 1));
  const int64_t share = round_up(ceil_div(std::ssize(tile), threads), gpu_->staging->piece_bytes());
  in_parallel(std::ssize(tile), share,
              [&](Range part) { gpu_->staging->download(*slot.lane, tile.data(), part, put); });
  context_.meters.add_bytes(Stage::download, std::ssize(tile));
}

}  // namespace flowrun
