// See mend_step.hpp. The generated source before this defines T, the sizes of a block and of the
// filter, and kSegment: the samples that one warp measures.
enum { kSamples, kDraft, kReversedTaps, kLargePlaces, kLargeSizes, kErrorWeights, kInputs };
constexpr i64 kHop = kSize - kTaps + 1;
constexpr i64 kSegments = kSize / kSegment;

struct BlockNotes {
  Levels<T> segments[kSegments];
  T least_sum;
};

FLOWRUN_INLINE i64 blocks_in(const Buffer& out) { return (out.end - out.begin + kHop - 1) / kHop; }

FLOWRUN_INLINE Levels<T> merged_over_warp(Levels<T> own) {
  for (int distance = 16; distance > 0; distance /= 2)
    own = own.merged(shuffle(own, int(threadIdx.x % 32) ^ distance));
  return own;
}

FLOWRUN_KERNEL(measure, kInputs) {
  auto* notes = reinterpret_cast<BlockNotes*>(call.work);
  const i64 segments = blocks_in(call.out) * kSegments;
  for (i64 segment = thread_number() / 32; segment < segments; segment += thread_count() / 32) {
    const i64 first = call.out.begin / kHop * kSize + segment * kSegment;
    Levels<T> own;
#pragma unroll
    for (i64 k = 0; k < kSegment; k += 32) {
      const i64 at = first + k + threadIdx.x % 32;
      const T in = scalar::fabs(*call.in[kSamples].at<T>(at));
      own = own.merged({in, in, scalar::fabs(*call.in[kDraft].at<T>(at))});
    }
    own = merged_over_warp(own);
    if (threadIdx.x % 32 == 0) notes[segment / kSegments].segments[segment % kSegments] = own;
  }
}

FLOWRUN_KERNEL(judge, kInputs) {
  auto* notes = reinterpret_cast<BlockNotes*>(call.work);
  const i64 blocks = blocks_in(call.out);
  for (i64 block = thread_number() / 32; block < blocks; block += thread_count() / 32) {
    Levels<T> own;
    for (i64 k = threadIdx.x % 32; k < kSegments; k += 32)
      own = own.merged(notes[block].segments[k]);
    own = merged_over_warp(own);
    if (threadIdx.x % 32 == 0)
      notes[block].least_sum = own.least_sum(call.in[kErrorWeights].at<T>(0));
  }
}

// Silent segments are skipped. Short runs are summed on their own, which keeps rounding small.
FLOWRUN_INLINE T direct_sum(const T* block, int first, const T* taps, const BlockNotes& notes) {
  constexpr int kRun = 64;
  f64 total = 0;
  f64 lost = 0;
  for (int begin = first, end; begin < first + kTaps; begin = end) {
    end = scalar::min(begin / kRun * kRun + kRun, first + int(kTaps));
    if (notes.segments[begin / kSegment].total_in == 0) continue;
    T sum = 0;
    for (int k = begin; k < end; ++k) sum = fma(taps[k - first], block[k], sum);
    add_compensated(total, lost, sum);
  }
  return T(total);
}

// A piece has far fewer than 2^32 outputs, and narrow indices are faster.
FLOWRUN_KERNEL(mend, kInputs) {
  const i32* __restrict places = call.in[kLargePlaces].at<i32>(0);
  const T* __restrict sizes = call.in[kLargeSizes].at<T>(0);
  const i64 first_block = call.out.begin / kHop;
  const u32 skipped = u32(call.out.begin % kHop);
  const T* __restrict samples = call.in[kSamples].at<T>(first_block * kSize);
  const T* __restrict drafts = call.in[kDraft].at<T>(first_block * kSize + kTaps - 1);
  const u32 count = u32(call.out.end - call.out.begin);
  for (u32 k = thread_number(); k < count; k += thread_count()) {
    const u32 block = (skipped + k) / u32(kHop);
    const u32 first = (skipped + k) % u32(kHop);
    const BlockNotes& notes = reinterpret_cast<const BlockNotes*>(call.work)[block];
    const T* in = samples + i64(block) * kSize;
    T result = drafts[i64(block) * kSize + first];
    const T least = notes.least_sum;
    T sum = 0;
    bool stands = false;
    for (int next = 0; least >= 0 && !stands && next < kLargeTaps; next += kTapsAtOnce) {
#pragma unroll
      for (int tap = next; tap < next + kTapsAtOnce; ++tap)
        sum = fma(sizes[tap], scalar::fabs(in[first + places[tap]]), sum);
      stands = sum >= least || scalar::fabs(result) >= least;
    }
    if (!stands && (first_block + block) / kColumns * kHop + first < call.frames)
      result = direct_sum(in, first, call.in[kReversedTaps].at<T>(0), notes);
    reinterpret_cast<T*>(call.out.data)[k] = result;
  }
}
