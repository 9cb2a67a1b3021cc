#include <flowrun/stdio.cuh>  // only for flowrun::printf and files

__device__ float soften(float x, float limit) {
  if (x > 1e6f) flowrun::printf("spike %g\n", x);
  return limit * tanhf(x / limit);
}
