#pragma once

#include <cstdint>

namespace flowrun {

// A copy within one GPU's memory.
struct DeviceCopy {
  unsigned char* to;
  const unsigned char* from;  // none for zeros
  std::int64_t bytes;
};

}  // namespace flowrun
