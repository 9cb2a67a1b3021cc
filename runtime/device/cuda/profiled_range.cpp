#include "runtime/device/profiled_range.hpp"

#include <nvtx3/nvToolsExt.h>

namespace flowrun {

ProfiledRange::ProfiledRange(const char* name) { nvtxRangePushA(name); }
ProfiledRange::~ProfiledRange() { nvtxRangePop(); }

}  // namespace flowrun
