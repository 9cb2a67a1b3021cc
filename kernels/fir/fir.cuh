// The generated source before this defines T and the constants of FirShape. The inputs are the
// padded rows and the weights.

// Summed on their own, so many terms err by less than the bound in docs/numbers.md.
constexpr i64 kRun = 128;

FLOWRUN_KERNEL(fir, 2) {
  const T* weights = call.in[1].at<T>(0);
  for (i64 i = call.out.begin + thread_number(); i < call.out.end; i += thread_count()) {
    const i64 row = u64(i) / kColumns;
    const i64 column = u64(i) % kColumns;
    const i64 within = u64(row) % kOutRows;
    const i64 ahead = within % kPeriod * kAdvance;
    const i64 phase = ahead % kPeriod * (kUp / kPeriod);
    const i64 first = row / kOutRows * kInRows + within / kPeriod * kAdvance + ahead / kPeriod;
    const T* in = call.in[0].at<T>(first * kColumns + column);
    const auto sum_of = [&](i64 begin, i64 end) {
      T sum = 0;
#pragma unroll 8
      for (i64 k = begin; k < end; ++k) {
        const i64 weight = phase * kSpan + k;
        sum = fma(weights[kWeightRow > 0 ? weight * kWeightRow + column : weight], in[k * kColumns],
                  sum);
      }
      return sum;
    };
    const i64 skipped = kSpan - (kTaps - phase + kUp - 1) / kUp;
    if constexpr (kSpan <= kRun) {
      *call.out.at<T>(i) = sum_of(skipped, kSpan);
    } else {
      f64 total = 0;
      f64 lost = 0;
      for (i64 k = skipped; k < kSpan; k += kRun)
        add_compensated(total, lost, sum_of(k, scalar::min(k + kRun, kSpan)));
      *call.out.at<T>(i) = T(total);
    }
  }
}
