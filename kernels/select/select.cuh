// The generated source before this defines Word, kWords in a frame, kFrameSize, and kTile frames
// for each warp. The inputs are the frames and their mask. The workspace holds a count for each
// tile, and then the frames that are kept.

struct Tiles {
  FLOWRUN_INLINE explicit Tiles(const Call<2>& call)
      : first{call.out.begin / kFrameSize},
        frames{(call.out.end - call.out.begin) / kFrameSize},
        count{(frames + kTile - 1) / kTile},
        mask{call.in[1].at<b8>(first)},
        kept{reinterpret_cast<i64*>(call.work)},
        packed{reinterpret_cast<uint4*>(call.work) + (count + 1) / 2} {}

  // Which of 32 frames of a tile are kept.
  FLOWRUN_INLINE u32 ballot(i64 tile, int offset, int lane) const {
    const i64 frame = tile * kTile + offset + lane;
    return __ballot_sync(~0U, offset + lane < kTile && frame < frames && mask[frame] != 0);
  }

  i64 first, frames, count;
  const b8* mask;
  i64* kept;
  uint4* packed;
};

FLOWRUN_KERNEL(count, 2) {
  const Tiles tiles{call};
  for (i64 tile = thread_number() / 32; tile < tiles.count; tile += thread_count() / 32) {
    int kept = 0;
    for (int offset = 0; offset < kTile; offset += 32)
      kept += __popc(tiles.ballot(tile, offset, threadIdx.x % 32));
    if (threadIdx.x % 32 == 0) tiles.kept[tile] = kept;
  }
}

// One warp turns the counts into each tile's first place.
FLOWRUN_KERNEL(place, 2) {
  if (thread_number() >= 32) return;
  const Tiles tiles{call};
  const int lane = threadIdx.x;
  i64 before = 0;
  for (i64 tile = lane; tile - lane < tiles.count; tile += 32) {
    const i64 own = tile < tiles.count ? tiles.kept[tile] : 0;
    const i64 through = before + warp_prefix_sum(own);
    if (tile < tiles.count) tiles.kept[tile] = through - own;
    before = shuffle(through, 31);
  }
  if (lane == 0) call.status->produced = before * kFrameSize;
}

FLOWRUN_KERNEL(move, 2) {
  const Tiles tiles{call};
  const int lane = threadIdx.x % 32;
  const Word* in = reinterpret_cast<const Word*>(call.in[0].data) +
                   (call.out.begin - call.in[0].begin) * kWords / kFrameSize;
  Word* out = reinterpret_cast<Word*>(tiles.packed);
  if constexpr (kTile == 1) {
    for (i64 word = thread_number(); word < tiles.frames * kWords; word += thread_count()) {
      const i64 frame = word / kWords;
      if (tiles.mask[frame] != 0) out[tiles.kept[frame] * kWords + word % kWords] = in[word];
    }
    return;
  }
  for (i64 tile = thread_number() / 32; tile < tiles.count; tile += thread_count() / 32) {
    i64 place = tiles.kept[tile];
    for (int offset = 0; offset < kTile; offset += 32) {
      const u32 kept = tiles.ballot(tile, offset, lane);
      const i64 first = tile * kTile + offset;
      for (i64 word = lane; word < 32 * kWords; word += 32) {
        const int frame = word / kWords;
        if (kept >> frame == 0) break;
        if ((kept >> frame & 1) == 0) continue;
        out[(place + __popc(kept & ((1U << frame) - 1))) * kWords + word % kWords] =
            in[first * kWords + word];
      }
      place += __popc(kept);
    }
  }
}

// The result may lie in host memory, which wants long, even writes. Buffers have room for the
// excess.
FLOWRUN_KERNEL(send, 2) {
  const Tiles tiles{call};
  const i64 bytes = call.status->produced / kFrameSize * kWords * sizeof(Word);
  for (i64 k = thread_number(); k * sizeof(uint4) < bytes; k += thread_count())
    reinterpret_cast<uint4*>(call.out.data)[k] = tiles.packed[k];
}
