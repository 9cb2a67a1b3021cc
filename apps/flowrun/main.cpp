#include "apps/flowrun/cli.hpp"
#include "kernels/matmul/gemm.hpp"

int main(int argc, char** argv) {
  flowrun::advise_openblas();
  return flowrun::run_command_line(argc, argv, flowrun::cuda_platform());
}
