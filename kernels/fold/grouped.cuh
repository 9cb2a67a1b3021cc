// The GPU's fold by label. The generated source before this defines Monoid, `evaluate` and the
// constants. The last input is the labels.
//
// A warp takes 32 columns of one piece, and the labels that leave one remainder by kClasses. It
// adds their rows in order, so the result is the same every time.
struct Cell {
  Monoid::Leaf leaf;
  i64 count;
};

FLOWRUN_KERNEL(fold, kInputs, kScalars) {
  constexpr i64 kStrips = (kColumns + 31) / 32;
  const int lane = threadIdx.x % 32;
  const i64 pieces = (call.out.end - call.out.begin) / kGranule;
  const Buffer& labels = call.in[kInputs - 1];
  u64 overflow = 0;
  for (i64 item = thread_number() / 32; item < pieces * kClasses * kStrips;
       item += thread_count() / 32) {
    const i64 column = item % kStrips * 32 + lane;
    const bool works = column < kColumns;
    const int own = item / kStrips % kClasses;
    const i64 piece = item / kStrips / kClasses;
    const i64 cell = piece * kGroups * kColumns + column;
    Cell* cells = reinterpret_cast<Cell*>(call.work) + cell;
    for (i64 label = own; works && label < kGroups; label += kClasses)
      cells[label * kColumns] = {Monoid::start(), 0};

    constexpr monoid::Pieces cut = kPieces;
    const i64 first = cut.first_row(call.out.begin / kGranule + piece);
    const i64 end = cut.end_row(call.out.begin / kGranule + piece, call.frames);
    const i64 first_labelled = kRepeats ? first / cut.period * cut.period : 0;
    Cell held{Monoid::start(), 0};
    i64 held_label = own;
    for (i64 row = first; row < end; row += 32) {
      const i32 seen = row + lane < end ? *labels.at<i32>(row + lane - first_labelled) : -1;
      for (u32 rows = __ballot_sync(~0U, seen >= 0 && seen % kClasses == own); rows != 0;
           rows &= rows - 1) {
        const int next = __ffs(rows) - 1;
        const i32 label = __shfl_sync(~0U, seen, next);
        if (!works) continue;
        if (label != held_label) {
          cells[held_label * kColumns] = held;
          held = cells[(held_label = label) * kColumns];
        }
        Monoid::In value;
        evaluate(call, (row + next) * kColumns + column, overflow, value);
        held = {monoid::add<Monoid>(held.leaf, value, row + next), held.count + 1};
      }
    }
    if (!works) continue;
    cells[held_label * kColumns] = held;
    for (i64 label = own; label < kGroups; label += kClasses) {
      const i64 at = cell + label * kColumns;
      const auto partial =
          Monoid::close(cells[label * kColumns].leaf, cells[label * kColumns].count);
      if constexpr (kFinishes) {
        reinterpret_cast<Monoid::Out*>(call.out.data)[at] = Monoid::finish(partial, overflow);
      } else {
        reinterpret_cast<Monoid::Partial*>(call.out.data)[at] = partial;
      }
    }
  }
  if (overflow != 0) call.status->overflow = overflow;
}
