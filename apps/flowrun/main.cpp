#include "apps/flowrun/cli.hpp"

int main(int argc, char** argv) {
  return flowrun::run_command_line(argc, argv, flowrun::cuda_platform());
}
