// The generated source before this defines In, Sum, Out, kColumns, kBlock rows and kTeam, which is
// one thread or one warp. The inputs are the rows and, if kInputs is 2, the running total after
// each block.

FLOWRUN_KERNEL(scan, kInputs) {
  const int lane = threadIdx.x % kTeam;
  const i64 end = call.out.end / kColumns;
  const i64 first_item = call.out.begin / kColumns / kBlock * kColumns;
  u64 overflow = 0;
  for (i64 item = first_item + thread_number() / kTeam; item / kColumns * kBlock < end;
       item += thread_count() / kTeam) {
    const i64 first = item / kColumns * kBlock;
    Sum before =
        kInputs == 1 || first == 0 ? Sum(0) : *call.in[kInputs - 1].at<Sum>(item - kColumns);
    for (i64 row = first + lane; row - lane < scalar::min(first + kBlock, end); row += kTeam) {
      const i64 i = row * kColumns + item % kColumns;
      const Sum value = row < end ? Sum(*call.in[0].at<In>(i)) : Sum(0);
      const Sum sum = before + (kTeam == 1 ? value : warp_prefix_sum(value));
      if constexpr (kChecked) scalar::checked_add(i64(sum - value), i64(value), overflow);
      if (row < end && i >= call.out.begin) *call.out.at<Out>(i) = monoid::canonical(Out(sum));
      before = kTeam == 1 ? sum : shuffle(sum, 31);
    }
  }
  if (overflow != 0) call.status->overflow = 1;
}
