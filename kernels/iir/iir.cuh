// A thread filters one column of one block. The generated source before this defines T, Section and
// the constants of IirShape.

FLOWRUN_KERNEL(iir, kInputs) {
  constexpr i64 kStates = 2 * kSections;
  constexpr i64 kOutPerBlock = (kEnds ? kStates : kBlock) * kColumns;
  constexpr int kAhead = 8;  // rows that are loaded together, to hide the latency
  const Section* sections = call.in[1].at<Section>(0);
  for (i64 item = call.out.begin / kOutPerBlock * kColumns + thread_number();
       item / kColumns * kOutPerBlock < call.out.end; item += thread_count()) {
    const i64 block = item / kColumns;
    const i64 state = block * kStates * kColumns + item % kColumns;
    f64 z[kStates];
#pragma unroll
    for (int k = 0; k < kStates; ++k) {
      z[k] = kInputs == 3 && block > 0
                 ? *call.in[kInputs - 1].at<f64>(state + (k - kStates) * kColumns)
                 : 0;
    }
    const i64 block_end = (block + 1) * kBlock * kColumns;
    const i64 end = kEnds ? block_end : scalar::min(block_end, call.out.end);
    for (i64 first = block * kBlock * kColumns + item % kColumns; first < end;
         first += kAhead * kColumns) {
      T x[kAhead];
#pragma unroll
      for (int row = 0; row < kAhead; ++row)
        x[row] = first + row * kColumns < end ? *call.in[0].at<T>(first + row * kColumns) : T(0);
#pragma unroll
      for (int row = 0; row < kAhead; ++row) {
        const i64 i = first + row * kColumns;
        if (i >= end) break;
        f64 y = x[row];
#pragma unroll
        for (int k = 0; k < kSections; ++k) y = sections[k].next(y, z[2 * k], z[2 * k + 1]);
        if (!kEnds && i >= call.out.begin) *call.out.at<T>(i) = T(y);
      }
    }
#pragma unroll
    for (int k = 0; kEnds && k < kStates; ++k) *call.out.at<f64>(state + k * kColumns) = z[k];
  }
}
