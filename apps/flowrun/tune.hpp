#pragma once

#include "apps/flowrun/arguments.hpp"
#include "runtime/engine/session.hpp"

namespace flowrun {

// Times the start of a job under various settings, and returns the best as a `runtime` block. The
// settings that were given as flags stay as they are.
std::string tune(Session& session, const JobSource& source, const Arguments& arguments,
                 const std::atomic<bool>& interrupted);

}  // namespace flowrun
