// The generated source before this defines T and the constants of FirShape. The inputs are the
// padded rows, the weights and, if kInputs is 3, a draft whose finite values stand.

FLOWRUN_KERNEL(fir, kInputs) {
  const T* weights = call.in[1].at<T>(0);
  for (i64 i = call.out.begin + thread_number(); i < call.out.end; i += thread_count()) {
    T sum = 0;
    if constexpr (kInputs == 3) sum = *call.in[kInputs - 1].at<T>(i);
    if (kInputs == 2 || sum - sum != 0) {
      const i64 row = u64(i) / kColumns;
      const i64 column = u64(i) % kColumns;
      const i64 within = u64(row) % kOutRows;
      const i64 ahead = within % kPeriod * kAdvance;
      const i64 phase = ahead % kPeriod * (kUp / kPeriod);
      const i64 first = row / kOutRows * kInRows + within / kPeriod * kAdvance + ahead / kPeriod;
      const T* in = call.in[0].at<T>(first * kColumns + column);
      sum = 0;
#pragma unroll 8
      for (i64 k = kSpan - (kTaps - phase + kUp - 1) / kUp; k < kSpan; ++k) {
        const i64 weight = phase * kSpan + k;
        sum = fma(weights[kWeightRow > 0 ? weight * kWeightRow + column : weight], in[k * kColumns],
                  sum);
      }
    }
    *call.out.at<T>(i) = sum;
  }
}
