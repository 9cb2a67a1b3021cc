#pragma once

#include "runtime/device/device.hpp"

namespace flowrun {

// The whole `flowrun` command, on the given GPUs. Returns its exit status.
int run_command_line(int argc, char** argv, const Platform& platform);

}  // namespace flowrun
