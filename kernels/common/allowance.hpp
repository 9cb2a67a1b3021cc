#pragma once

#include <tbb/task_arena.h>

#include "runtime/io/formats/format.hpp"
#include "runtime/job/job.hpp"

namespace flowrun {

// A share of the host for one node's decoder or compressor. Chunks and stores need the rest.
inline Allowance allowance_in(const JobSpec& job) {
  const auto uses_files = [](const Item& node) { return node.find("path") != nullptr; };
  const int64_t shares = 2 * std::max<int64_t>(2, std::ranges::count_if(job.nodes, uses_files));
  const Settings& settings = job.settings;
  return {settings.host_cap() / shares,
          settings.threads.value_or(tbb::this_task_arena::max_concurrency())};
}

}  // namespace flowrun
