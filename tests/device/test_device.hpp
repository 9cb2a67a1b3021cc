#pragma once

#include "runtime/device/device.hpp"

namespace flowrun {

const Platform& test_platform();

}  // namespace flowrun
