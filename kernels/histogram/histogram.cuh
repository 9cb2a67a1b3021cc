// The generated source before this defines Value, Edge, `evaluate` and the constants.
// The last input is the range.

FLOWRUN_KERNEL(clear, kInputs) {
  for (i64 k = thread_number(); k < call.out.end - call.out.begin; k += thread_count()) {
    reinterpret_cast<u32*>(call.out.data)[k] = 0;
  }
}

// A block counts one tile at a time, in shared memory if the bins fit there.
FLOWRUN_KERNEL(count, kInputs, kScalars) {
  constexpr bool kShared = kBins <= 8192;
  constexpr i64 kTilesPerPiece = (kPiece + kTile - 1) / kTile;
  __shared__ u32 shared[kShared ? kBins : 1];
  const Bins<Value, Edge> bins{call.in[kInputs - 1].at<f64>(0), kBins};
  const i64 first_tile = call.out.begin / kBins * kTilesPerPiece;
  u64 overflow = 0;
  for (i64 tile = first_tile + blockIdx.x; tile < call.out.end / kBins * kTilesPerPiece;
       tile += gridDim.x) {
    const i64 piece = tile / kTilesPerPiece;
    const i64 begin = piece * kPiece + tile % kTilesPerPiece * kTile;
    const i64 end =
        scalar::min(scalar::min(begin + kTile, (piece + 1) * kPiece), call.frames * kFrameSize);
    u32* counts = call.out.at<u32>(piece * kBins);
    for (int k = threadIdx.x; kShared && k < kBins; k += blockDim.x) shared[k] = 0;
    __syncthreads();
    for (i64 i = begin + threadIdx.x; i < end; i += blockDim.x) {
      Value value;
      evaluate(call, i, overflow, value);
      if (const i32 bin = bins.of(value); bin < kBins)
        atomicAdd(kShared ? &shared[bin] : &counts[bin], 1);
    }
    __syncthreads();
    for (int k = threadIdx.x; kShared && k < kBins; k += blockDim.x) {
      if (shared[k] != 0) atomicAdd(&counts[k], shared[k]);
    }
  }
  if (overflow != 0) call.status->overflow = overflow;
}
