#pragma once

#include <flowrun/flowrun.hpp>

#include "runtime/job/item.hpp"

namespace flowrun {

// A job that a program gives as data has no lines or columns. Its errors name a node instead, as in
// "nodes[2] 'smooth'".
Item job_item(const Setting& job);
// Such a job has no params, so a dollar sign is itself.
Item literal_node_item(const Setting& node, size_t position);

}  // namespace flowrun
