// A warp sums kRowUnit rows of one trial, so that each of its loads is of consecutive samples.
// Neighbouring warps take neighbouring trials, which read nearly the same ones. The generated
// source before this defines Sample, Lane, Total, Sum and the constants of DelayShape.

FLOWRUN_KERNEL(delay_sum, 2) {
  constexpr int kEach = kRowUnit / 32;
  const i64 first_row = call.out.begin / kTrials;
  const i64 items = (call.out.end - call.out.begin) / kEach;
  for (i64 item = thread_number(); item < items; item += thread_count()) {
    const i64 trial = item / 32 % kTrials;
    const i64 row = first_row + item / 32 / kTrials * kRowUnit + item % 32;
    const Sample* series = call.in[0].at<Sample>(row / kRows * kChannels * kPitch + row % kRows);
    const i32* delays = call.in[1].at<i32>(trial * kChannels);
    Total totals[kEach] = {};
    for (i64 first = 0; first < kChannels; first += kGroup) {
      Lane sums[kEach] = {};
#pragma unroll 4
      for (i64 channel = first; channel < scalar::min(first + kGroup, kChannels); ++channel) {
        const Sample* from = series + channel * kPitch + delays[channel];
#pragma unroll
        for (int k = 0; k < kEach; ++k) sums[k] += __ldg(from + 32 * k);
      }
#pragma unroll
      for (int k = 0; k < kEach; ++k) totals[k] += sums[k];
    }
#pragma unroll
    for (int k = 0; k < kEach; ++k)
      *call.out.at<Sum>((row + 32 * k) * kTrials + trial) = Sum(totals[k]);
  }
}
