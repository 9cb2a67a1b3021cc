// `flowrun` on the test device.
#include "apps/flowrun/cli.hpp"
#include "tests/device/test_device.hpp"

int main(int argc, char** argv) {
  return flowrun::run_command_line(argc, argv, flowrun::test_platform());
}
