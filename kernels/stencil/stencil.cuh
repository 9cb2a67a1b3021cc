// One step. The generated source before this defines T, kTaps, kUnroll and grid_of.

FLOWRUN_KERNEL(correlate, 1) {
  const stencil::Grid grid = grid_of(call.frames);
  for (i64 i = call.out.begin + thread_number(); i < call.out.end; i += thread_count()) {
    const stencil::Grid::Point point = grid.point_of(i);
    const T* centre = call.in[0].at<T>(i);
    T sum = 0;
#pragma unroll kUnroll
    for (int k = 0; k < kTapCount; ++k) {
      if (i64 distance; grid.reach(point, kTaps[k], distance))
        sum = fma(T(kTaps[k].weight), centre[distance], sum);
    }
    *call.out.at<T>(i) = sum;
  }
}
