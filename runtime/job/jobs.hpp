#pragma once

#include "runtime/job/job.hpp"

namespace flowrun {

// One job, or one for each match of `each`.
std::vector<JobSpec> load_jobs(const JobSource& source);

}  // namespace flowrun
