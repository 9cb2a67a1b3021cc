#include "kernels/hmmsearch/cpu_kernels.hpp"

#include <bit>
#include <cstring>
#include <limits>
#include <span>

#include "runtime/base/range.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/hmmsearch/cpu_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "runtime/base/dispatch.hpp"

HWY_BEFORE_NAMESPACE();
namespace flowrun::hmm::HWY_NAMESPACE {

// Each of these follows the ones above it.
#include "kernels/hmmsearch/cpu_lanes.hpp"

#include "kernels/hmmsearch/hmm_rows.cuh"

#include "kernels/hmmsearch/hmm_domains.cuh"
#include "kernels/hmmsearch/hmm_filters.cuh"
#include "kernels/hmmsearch/hmm_regions.cuh"

// The best ungapped segment that ends in each lane of a strip. Scores are held less 128, so that a
// saturating sum stops at zero. A cell stays where it is while its diagonal moves through the
// steps, and four rows are taken at once, so that most sums never leave their register.
void best_segments(const Tables& tables, const Strip& strip, Target target, i8* cells, i8* best) {
  constexpr hn::CappedTag<i8, kStripLanes> kByte;
  constexpr int kRows = 4;
  constexpr auto kStep = static_cast<int>(hn::MaxLanes(kByte));
  const int size = strip.depth * kStripLanes;
  i8 continues[kStripLanes];
  for (int lane = 0; lane < kStripLanes; ++lane)
    continues[lane] = (strip.starts >> lane & 1) != 0 ? -128 : 127;
  std::memset(best, -128, kStripLanes);
  std::memset(cells, -128, size);
  i8 leaving[(kRows + 1) * kStripLanes] = {};  // the first lane looks one byte back

  for (int i = 1; i <= target.length; i += kRows) {
    const i8* rows[kRows];
    for (int r = 0; r < kRows; ++r) rows[r] = tables.at<i8>(strip.offset) + target[i + r] * size;
    for (int lane = 0; lane < kStripLanes; lane += kStep) {
      auto top = hn::LoadU(kByte, best + lane);
      auto other = top;
      const auto extend = [&](auto cell, int first_row, int end_row, int at) {
#pragma GCC unroll 4
        for (int r = first_row; r < end_row; ++r, at += kStripLanes) {
          cell = hn::SaturatedAdd(cell, hn::LoadU(kByte, rows[r] + at + lane));
          r % 2 == 0 ? top = hn::Max(top, cell) : other = hn::Max(other, cell);
        }
        return cell;
      };
      // The last diagonals run off their lane after r rows, and go on in the next.
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) {
        const int at = size - (r + 1) * kStripLanes;
        hn::StoreU(extend(hn::LoadU(kByte, cells + at + lane), 0, r, at + kStripLanes), kByte,
                   leaving + (r + 1) * kStripLanes + lane);
      }
      for (int at = size - (kRows + 1) * kStripLanes; at >= 0; at -= kStripLanes) {
        hn::StoreU(extend(hn::LoadU(kByte, cells + at + lane), 0, kRows, at + kStripLanes), kByte,
                   cells + at + kRows * kStripLanes + lane);
      }
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) {
        const auto arriving = hn::Min(hn::LoadU(kByte, leaving + (r + 1) * kStripLanes + lane - 1),
                                      hn::LoadU(kByte, continues + lane));
        hn::StoreU(extend(arriving, r, kRows, 0), kByte,
                   cells + (kRows - 1 - r) * kStripLanes + lane);
      }
      hn::StoreU(hn::Max(top, other), kByte, best + lane);
    }
  }
}

int best_in(const Member& member, const i8* lanes) {
  int best = 0;
  for (int lane = 0; lane < member.lanes; ++lane)
    best = std::max(best, lanes[member.first_lane + lane] + 128);
  return best;
}

void filter(const Tables& tables, const Batch& batch, u8* work, u8* results) {
  const Part& part = tables.at<Part>(tables.parts)[batch.part];
  const auto* members = tables.at<Member>(tables.members);
  for (const Strip& strip :
       std::span(tables.at<Strip>(tables.strips) + part.first_strip, part.strips)) {
    for (i64 k = 0; k < batch.count; ++k) {
      const Target target{batch.data(batch[k]), batch[k].size};
      u8* verdicts = results + batch[k].result + (strip.first_member - part.first_member);
      std::memset(verdicts, kPassedNone, strip.members);
      if (target.length == 0) continue;
      i8 lanes[kStripLanes];
      if (strip.depth > 0) best_segments(tables, strip, target, reinterpret_cast<i8*>(work), lanes);
      const Null null{target.length};
      for (int m = 0; m < strip.members; ++m) {
        const Member& member = members[strip.first_member + m];
        const Profile& profile = tables.profile(member.model);
        const int best = best_in(member, lanes);
        if (is_candidate(profile, null, best))
          verdicts[m] = judge(tables, profile, target, best, work);
      }
    }
  }
}

void run(Task task, const Tables& tables, const Batch& batch, u8* work, u8* results) {
  if (task == Task::filter) return filter(tables, batch, work, results);
  for (i64 k = 0; k < batch.count; ++k) {
    const Target target{batch.data(batch[k]), batch[k].size};
    u8* result = results + batch[k].result;
    task == Task::resolve ? resolve(tables, batch[k], target, work, result)
                          : find_regions(tables, batch[k], target, work, result);
  }
}

f32 score(Scoring scoring, const Tables& tables, Target target, u8* work) {
  const Profile& profile = tables.profile(0);
  Row<0> row{reinterpret_cast<f32*>(work), profile.depth};
  if (scoring == Scoring::forward) {
    auto* flanks =
        reinterpret_cast<Flanks*>(work + Workspace{profile, target.length, false, false}.flanks);
    return forward(row, {tables, profile, target.length, true}, target, flanks, [](int) {}).nats();
  }
  const f32* transitions = tables.at<f32>(profile.offset);
  const auto* words = reinterpret_cast<const i16*>(transitions + profile.transition_count());
  const Null null{target.length};
  if (scoring == Scoring::viterbi) {
    f32 best = 0;
    viterbi(row, transitions, words, null, target, [&](f32 so_far) {
      best = so_far;
      return false;
    });
    return best;
  }
  i8 lanes[kStripLanes];
  best_segments(tables, *tables.at<Strip>(tables.strips), target, reinterpret_cast<i8*>(work),
                lanes);
  Msv single{profile, null};
  if (single.take_best(best_in(*tables.at<Member>(tables.members), lanes))) return single.score();
  return chained_msv(row, words + profile.emission_count(), {profile, null}, target);
}

}  // namespace flowrun::hmm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#if HWY_ARCH_X86
#include <xmmintrin.h>
#endif

namespace flowrun::hmm {

namespace {

// Unlikely paths underflow all the time, and denormal numbers are a hundred times slower.
class FlushToZero {
#if HWY_ARCH_X86
 public:
  FlushToZero() { _mm_setcsr(before_ | _MM_FLUSH_ZERO_ON); }
  FlushToZero(const FlushToZero&) = delete;
  ~FlushToZero() { _mm_setcsr(before_); }

 private:
  unsigned before_ = _mm_getcsr();
#endif
};

}  // namespace

void run_on_cpu(Task task, const Tables& tables, const Batch& batch, u8* work, u8* results) {
  [[maybe_unused]] const FlushToZero mode;
  FLOWRUN_DISPATCH(run)(task, tables, batch, work, results);
}

f32 score_on_cpu(Scoring scoring, const Tables& tables, Target target, u8* work) {
  [[maybe_unused]] const FlushToZero mode;
  return FLOWRUN_DISPATCH(score)(scoring, tables, target, work);
}

}  // namespace flowrun::hmm
#endif
