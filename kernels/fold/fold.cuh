// The GPU's fold. The generated source before it defines Monoid, `evaluate` and the constants.
using Partial = Monoid::Partial;

// A team is one thread or one warp. Its first lane gets the result.
FLOWRUN_INLINE Partial fold_leaf(const Call<kInputs, kScalars>& call, i64 first, i64 end,
                                 i64 column, int lane, u64& overflow) {
  Monoid::Leaf leaf = Monoid::start();
  i64 count = 0;
#pragma unroll 8
  for (i64 row = first + lane; row < end; row += kTeam, ++count) {
    Monoid::In value;
    evaluate(call, row * kPieces.columns + column, overflow, value);
    leaf = monoid::add<Monoid>(leaf, value, row);
  }
  Partial partial = Monoid::close(leaf, count);
  for (int distance = kTeam / 2; distance > 0; distance /= 2) {
    partial = Monoid::merge(partial, shuffle(partial, lane ^ distance));
  }
  return partial;
}

FLOWRUN_KERNEL(fold, kInputs, kScalars) {
  constexpr monoid::Pieces pieces = kPieces;
  const int lane = threadIdx.x % kTeam;
  const i64 first_item = call.out.begin / kOutElements;
  const i64 items = (call.out.end - call.out.begin) / kOutElements;
  u64 overflow = 0;
  for (i64 item = thread_number() / kTeam; item < items; item += thread_count() / kTeam) {
    const i64 piece = (first_item + item) / pieces.columns;
    const i64 column = (first_item + item) % pieces.columns;
    const i64 end = pieces.end_row(piece, call.frames);
    Partial stack[kDepth];
    int depth = 0;
    u64 leaves = 0;
    for (i64 row = pieces.first_row(piece); row < end; row += pieces.leaf_rows) {
      Partial partial =
          fold_leaf(call, row, scalar::min(row + pieces.leaf_rows, end), column, lane, overflow);
      for (u64 carry = leaves++; carry & 1; carry >>= 1)
        partial = Monoid::merge(stack[--depth], partial);
      stack[depth++] = partial;
    }
    if (lane != 0) continue;
    Partial partial = stack[--depth];
    while (depth > 0) partial = Monoid::merge(stack[--depth], partial);
    if constexpr (kFinishes) {
      reinterpret_cast<Monoid::Out*>(call.out.data)[item] = Monoid::finish(partial, overflow);
    } else {
      reinterpret_cast<Partial*>(call.out.data)[item] = partial;
    }
  }
  if (overflow != 0) call.status->overflow = overflow;
}
