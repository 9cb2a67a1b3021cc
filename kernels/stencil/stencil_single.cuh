// One step, or none. The generated source before this defines T, Job, kTaps, kTapCount, kRadius,
// kFirstAxis and grid_of.
using namespace stencil;

FLOWRUN_INLINE T at_an_edge(const Job& job, const Grid& grid, const i64 (&at)[kAxes],
                            const T* centre) {
  T sum = 0;
#pragma unroll(kTapCount <= 9 ? 9 : 1)
  for (int k = 0; k < kTapCount; ++k) {
    i64 distance = 0;
    bool inside = true;
    for (int axis = kFirstAxis; axis < kAxes; ++axis) {
      if (kRadius[axis] == 0) continue;
      const i64 position = grid.folded(at[axis] + kTaps[k].offset[axis], axis);
      inside = inside && position >= 0;
      distance += (position - at[axis]) * grid.stride(axis);
    }
    sum = fma(job.weight(k), inside ? centre[distance] : T(0), sum);
  }
  return sum;
}

FLOWRUN_INLINE T within(const Job& job, const Grid& grid, const T* centre) {
  T sum = 0;
#pragma unroll(kTapCount <= 64 ? 64 : 1)
  for (int k = 0; k < kTapCount; ++k) {
    i64 distance = 0;
    for (int axis = kFirstAxis; axis < kAxes; ++axis)
      distance += kTaps[k].offset[axis] * grid.stride(axis);
    sum = fma(job.weight(k), centre[distance], sum);
  }
  return sum;
}

// It heeds the box only along the first axis.
extern "C" __global__ void sweep(const __grid_constant__ Job job) {
  const Grid grid = grid_of(job);
  const i64 stride = grid.stride(kFirstAxis);
  for (i64 i = job.box.begin[kFirstAxis] * stride + thread_number();
       i < job.box.end[kFirstAxis] * stride; i += thread_count()) {
    i64 at[kAxes];
    u64 rest = i;
    bool is_within = true;
    for (int axis = kAxes - 1; axis >= kFirstAxis; --axis) {
      at[axis] = axis == kFirstAxis ? rest : rest % u64(grid.size[axis]);
      rest /= axis == kFirstAxis ? 1 : u64(grid.size[axis]);
      if (kRadius[axis] > 0)
        is_within &= at[axis] >= kRadius[axis] && at[axis] < grid.size[axis] - kRadius[axis];
    }
    const T* centre = job.from.at<T>(i);
    *job.to.at<T>(i) = job.steps == 0 ? *centre
                       : is_within    ? within(job, grid, centre)
                                      : at_an_edge(job, grid, at, centre);
  }
}
