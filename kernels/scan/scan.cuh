// The generated source before this defines Running, kPieces, which are the blocks, and kTeam, which
// is one thread or, for a sum, one warp. The inputs are the rows and, if kInputs is 2, the running
// total after each block.

FLOWRUN_KERNEL(scan_blocks, kInputs) {
  using State = Running::State;
  constexpr monoid::Pieces blocks = kPieces;
  constexpr i64 kColumns = blocks.columns;
  const int lane = threadIdx.x % kTeam;
  const i64 rows = call.out.end / kColumns;
  const i64 first_item = blocks.piece_of(call.out.begin / kColumns) * kColumns;
  u64 overflow = 0;
  for (i64 item = first_item + thread_number() / kTeam; blocks.first_row(item / kColumns) < rows;
       item += thread_count() / kTeam) {
    const i64 first = blocks.first_row(item / kColumns);
    const i64 end = blocks.end_row(item / kColumns, rows);
    State before = kInputs == 1 || first % blocks.period == 0
                       ? Running::start()
                       : *call.in[kInputs - 1].at<State>(item - kColumns);
    for (i64 row = first + lane; row - lane < end; row += kTeam) {
      const i64 i = row * kColumns + item % kColumns;
      const State value = row < end ? State(*call.in[0].at<Running::In>(i)) : State(0);
      const State state = Running::merge(before, kTeam == 1 ? value : warp_prefix_sum(value));
      Running::check(kTeam == 1 ? before : state - value, value, overflow);
      if (row < end && i >= call.out.begin) *call.out.at<Running::Out>(i) = Running::result(state);
      before = kTeam == 1 ? state : shuffle(state, 31);
    }
  }
  if (overflow != 0) call.status->overflow = 1;
}
