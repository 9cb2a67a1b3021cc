// The filters on a GPU. `screen` finds the best ungapped segment of every pair and queues the
// candidates, and `judge_all` gives a warp to each of those. It follows hmm_filters.cuh. The inputs
// are the batch and the tables.

struct Screening {
  FLOWRUN_LANES explicit Screening(const Call<2>& call)
      : batch{*reinterpret_cast<const Batch*>(call.in[0].data)},
        tables{*reinterpret_cast<const Tables*>(call.in[1].data)},
        part{tables.at<Part>(tables.parts)[batch.part]},
        queue{*reinterpret_cast<Queue*>(call.work)},
        candidates{reinterpret_cast<Candidate*>(call.work + Queue::kBytes)} {}

  const Batch& batch;
  const Tables& tables;
  Part part;
  Queue& queue;
  Candidate* candidates;
};

// Warps take work in order, so those that run together read the same tables.
FLOWRUN_LANES u32 take_next(u32& counter) {
  return __shfl_sync(~0U, own_lane() == 0 ? atomicAdd(&counter, 1) : 0, 0);
}

// Each thread holds two of the strip's lanes as 16-bit halves, and returns their best scores. The
// zeros after a target's letters are non-residues, so whole words of them can be taken.
template <int kDepth = kDeepestStrip>
FLOWRUN_LANES u32 best_segments(const Tables& tables, const Strip& strip, Target target) {
  if constexpr (kDepth == 0) {
    return 0;
  } else {
    if (strip.depth != kDepth) return best_segments<shallower_strip(kDepth)>(tables, strip, target);
    const uint4* scores = own(tables.at<uint4>(strip.offset));
    const u32 starts = strip.starts >> 2 * own_lane();
    const u32 continues = (starts & 1 ? 0 : 0xffffU) | (starts & 2 ? 0 : 0xffff0000U);
    const auto* words = reinterpret_cast<const u32*>(target.letters);
    const int count = (target.length + 3) / 4;
    u32 cells[kDepth] = {};
    u32 best[2] = {};
    u32 ahead = words[0];
    for (int word = 1; word <= count; ++word) {
      const u32 letters = ahead & 0x1f1f1f1f;
      if (word < count) ahead = words[word];
#pragma unroll(kDepth <= 16 ? 4 : 1)
      for (int k = 0; k < 4; ++k) {
        const uint4* row =
            scores + u64{__byte_perm(letters, 0, 0x4440 + k)} * (kDepth / 4 * kLanes);
        const u32 last = cells[kDepth - 1];
        const u32 first = __byte_perm(__shfl_up_sync(~0U, last, 1), last, 0x5432) & continues;
        FLOWRUN_UNROLL
        for (int q = kDepth - 4; q >= 0; q -= 4) {
          const uint4 four = __ldg(row + q / 4 * kLanes);
          cells[q + 3] = __viaddmax_s16x2(cells[q + 2], four.w, 0);
          cells[q + 2] = __viaddmax_s16x2(cells[q + 1], four.z, 0);
          cells[q + 1] = __viaddmax_s16x2(cells[q], four.y, 0);
          cells[q] = __viaddmax_s16x2(q > 0 ? cells[q > 0 ? q - 1 : 0] : first, four.x, 0);
          best[0] = __vimax3_s16x2(best[0], cells[q + 3], cells[q + 2]);
          best[1] = __vimax3_s16x2(best[1], cells[q + 1], cells[q]);
        }
      }
    }
    return __vmaxs2(best[0], best[1]);
  }
}

FLOWRUN_KERNEL(reset, 2) {
  if (thread_number() == 0) *reinterpret_cast<Queue*>(call.work) = {};
}

FLOWRUN_KERNEL(__launch_bounds__(32, 16) screen, 2) {
  __shared__ u32 pairs[kLanes];
  const Screening job{call};
  const auto count = static_cast<u32>(job.batch.count);
  for (u32 task; (task = take_next(job.queue.screened)) < count * job.part.strips;) {
    const Strip& strip =
        job.tables.at<Strip>(job.tables.strips)[job.part.first_strip + task / count];
    const BatchEntry& entry = job.batch[task % count];
    const Target target{job.batch.data(entry), entry.size};
    pairs[own_lane()] = target.length > 0 ? best_segments(job.tables, strip, target) : 0;
    each_lane([&](int lane) {
      if (lane >= strip.members) return;
      const Member& member = job.tables.at<Member>(job.tables.members)[strip.first_member + lane];
      int best = 0;
      for (int k = member.first_lane; k < member.first_lane + member.lanes; ++k)
        best = max(best, static_cast<int>(pairs[k / 2] >> k % 2 * 16 & 0xffff));
      const int column = strip.first_member + lane - job.part.first_member;
      call.out.data[entry.result + column] = kPassedNone;
      if (target.length > 0 &&
          is_candidate(job.tables.profile(member.model), Null{target.length}, best)) {
        job.candidates[atomicAdd(&job.queue.queued, 1)] = {task % count, static_cast<u16>(column),
                                                           static_cast<u16>(best)};
      }
    });
  }
}

// Each warp has `call.frames` bytes after the queue for a row too deep for its registers.
FLOWRUN_KERNEL(__launch_bounds__(32, 12) judge_all, 2) {
  const Screening job{call};
  u8* row = call.work + Queue::bytes_for(call.out.end - call.out.begin) + blockIdx.x * call.frames;
  for (u32 next; (next = take_next(job.queue.judged)) < job.queue.queued;) {
    const Candidate candidate = job.candidates[next];
    const BatchEntry& entry = job.batch[candidate.item];
    const Member& member =
        job.tables.at<Member>(job.tables.members)[job.part.first_member + candidate.column];
    call.out.data[entry.result + candidate.column] =
        judge(job.tables, job.tables.profile(member.model), {job.batch.data(entry), entry.size},
              candidate.best, row);
  }
}
