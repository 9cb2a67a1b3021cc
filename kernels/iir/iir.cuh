// A thread filters one column of one block. The generated source before this defines T, Section and
// the constants of IirShape.

FLOWRUN_KERNEL(iir, kInputs) {
  constexpr i64 kStates = 2 * kSections;
  constexpr i64 kOutPerBlock = (kEnds ? kStates : kBlock) * kColumns;
  constexpr i64 kStride = kBackward ? -kColumns : kColumns;
  constexpr int kAhead = 8;  // rows that are loaded together, to hide the latency
  const Buffer& in = call.in[0];
  const Section* sections = call.in[1].at<Section>(0);
  for (i64 item = call.out.begin / kOutPerBlock * kColumns + thread_number();
       item / kColumns * kOutPerBlock < call.out.end; item += thread_count()) {
    const i64 block = item / kColumns;
    const i64 state = block * kStates * kColumns + item % kColumns;
    const i64 begin = block * kBlock * kColumns;
    const i64 end = scalar::min(begin + kBlock * kColumns, kEnds ? in.total : call.out.end);
    const i64 start = (kBackward ? end - kColumns : begin) + item % kColumns;
    const auto is_within = [&](i64 i) { return kBackward ? i >= begin : i < end; };
    const bool is_first = kWhole || (kBackward ? end == in.total : block == 0);
    f64 z[kStates];
#pragma unroll
    for (int k = 0; k < kStates; ++k) {
      z[k] = kInputs == 3 && !is_first
                 ? *call.in[kInputs - 1].at<f64>(state + k * kColumns - kStates * kStride)
                 : 0;
    }
    if (kSettles && is_first) {
      f64 y = *in.at<T>(start);
#pragma unroll
      for (int k = 0; k < kSections; ++k) y = sections[k].settle(y, z[2 * k], z[2 * k + 1]);
    }
    for (i64 first = start; is_within(first); first += kAhead * kStride) {
      T x[kAhead];
#pragma unroll
      for (int row = 0; row < kAhead; ++row)
        x[row] = is_within(first + row * kStride) ? *in.at<T>(first + row * kStride) : T(0);
#pragma unroll
      for (int row = 0; row < kAhead; ++row) {
        const i64 i = first + row * kStride;
        if (!is_within(i)) break;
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
