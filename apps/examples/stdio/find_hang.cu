// Finds a hang by watching a kernel's output while it runs; CUDA's own printf would show nothing.
// Each block counts the steps that its number takes to reach 1. One block starts and never
// finishes, and its progress lines show why: it was given 0. Ctrl-C ends the program.

#include <csignal>
#include <iostream>

#include <flowrun/hostcall_cuda.hpp>
#include <flowrun/stdio.cuh>

__global__ void collatz() {
  unsigned long long n = blockIdx.x * 9;
  flowrun::printf("block %u: starts at %llu\n", blockIdx.x, n);
  unsigned long long steps = 0;
  while (n != 1) {
    n = n % 2 == 0 ? n / 2 : 3 * n + 1;
    if (++steps % 10'000'000 == 0) {
      flowrun::printf("block %u: still at %llu after %llu steps\n", blockIdx.x, n, steps);
      if (flowrun::stdio_aborted()) return;
    }
  }
  flowrun::printf("block %u: done in %llu steps\n", blockIdx.x, steps);
}

int main() try {
  static flowrun::hostcall::Service* interrupted = nullptr;
  flowrun::hostcall::Service service;
  flowrun::hostcall::connect(flowrun_stdio, flowrun::hostcall::attach_cuda(service));
  interrupted = &service;
  std::signal(SIGINT, [](int) { interrupted->abort(); });

  collatz<<<4, 1>>>();
  cudaDeviceSynchronize();

  std::signal(SIGINT, SIG_DFL);
  service.finish();
  return 128 + SIGINT;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
