// The middle values of groups that are held whole. The generated source before this defines Word,
// kOrder, kPieces, kSkipsNan and kTeam, which is one thread, one warp or, if 0, one block. The
// one scalar is the quantile's fraction.

template <class T, class Merge>
FLOWRUN_INLINE T across_team(T value, Merge merge) {
  if constexpr (kTeam == 1) return value;
  for (int distance = 16; distance > 0; distance /= 2)
    value = merge(value, shuffle(value, threadIdx.x % 32 ^ distance));
  if constexpr (kTeam == 32) return value;
  __shared__ T warps[32];
  __syncthreads();
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
  __syncthreads();
  value = warps[0];
  for (int warp = 1; warp < blockDim.x / 32; ++warp) value = merge(value, warps[warp]);
  return value;
}

FLOWRUN_KERNEL(middles, 1, 1) {
  const Quantile quantile{scalar::bit_cast<f64>(call.scalars[0]), kSkipsNan};
  constexpr monoid::Pieces pieces = kPieces;
  constexpr Order<Word> order = kOrder;
  const int team = kTeam > 0 ? kTeam : blockDim.x;
  const int lane = threadIdx.x % team;
  for (i64 item = call.out.begin / 2 + thread_number() / team; item < call.out.end / 2;
       item += thread_count() / team) {
    const i64 first = pieces.first_row(item / pieces.columns);
    const i64 rows = pieces.end_row(item / pieces.columns, call.frames) - first;
    const Word* words = call.in[0].at<Word>(first * pieces.columns + item % pieces.columns);
    const auto count = [&](auto test) {
      u32 passed = 0;
#pragma unroll 8
      for (i64 row = lane; row < rows; row += team) passed += test(words[row * pieces.columns]);
      return across_team(passed, [](u32 a, u32 b) { return a + b; });
    };
    const u32 nans = order.has_nan() ? count([&](Word x) { return order.is_nan(x); }) : 0;
    const u32 numbers = rows - nans;
    Word low = 0;
    for (Word bit = order.kTop; bit != 0; bit /= 2) {
      if (count([&](Word x) { return order.key(x) < Word(low | bit); }) <= quantile.low(numbers))
        low |= bit;
    }
    Word next = order.kLast;
    const u32 up_to_low = count([&](Word x) {
      if (order.key(x) > low) next = scalar::min(next, order.key(x));
      return order.key(x) <= low;
    });
    next = across_team(next, [](Word a, Word b) { return scalar::min(a, b); });
    if (lane != 0) continue;
    const bool is_nan = numbers == 0 || (nans > 0 && !kSkipsNan);
    *call.out.at<Word>(2 * item) = order.word(is_nan ? order.kLast : low);
    *call.out.at<Word>(2 * item + 1) = order.word(is_nan                               ? order.kLast
                                                  : up_to_low > quantile.high(numbers) ? low
                                                                                       : next);
  }
}
