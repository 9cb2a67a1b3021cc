#pragma once

#include "runtime/plan/planner.hpp"

namespace flowrun {

// Logs, at `debug`, each segment's chunk, how its data travels and what is kept between passes,
// with the reasons.
void explain(const Plan& plan);

}  // namespace flowrun
