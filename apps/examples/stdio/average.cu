/* average.c on the GPU. The includes, one __device__ and main are all that changed. */
#include <iostream>

#include <flowrun/hostcall_cuda.hpp>
#include <flowrun/stdio_names.cuh>

__device__ int average(const char* from, const char* to) {
  FILE* input = fopen(from, "r");
  if (input == NULL) {
    perror(from);
    return 1;
  }
  FILE* output = fopen(to, "w");
  if (output == NULL) {
    perror(to);
    return 1;
  }

  char line[80];
  long count = 0;
  long sum = 0;
  while (fgets(line, sizeof line, input) != NULL) {
    long value = 0;
    for (const char* digit = line; *digit >= '0' && *digit <= '9'; ++digit) {
      value = value * 10 + (*digit - '0');
    }
    sum += value;
    ++count;
    fprintf(output, "%6ld %10.3f\n", value, (double)sum / count);
  }

  printf("%ld values from %s\n", count, from);
  fclose(input);
  return fclose(output) != 0;
}

__managed__ int status = 1;

__global__ void kernel() { status = average("values.txt", "means.txt"); }

int main() try {
  namespace hostcall = flowrun::hostcall;
  hostcall::Options options;
  options.files = {{"values.txt", hostcall::Access::kRead},
                   {"means.txt", hostcall::Access::kWrite}};
  hostcall::Service service{options};
  hostcall::connect(flowrun_stdio, hostcall::attach_cuda(service));
  kernel<<<1, 1>>>();
  const cudaError_t result = cudaDeviceSynchronize();
  service.finish();
  return result == cudaSuccess ? status : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
