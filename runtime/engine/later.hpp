#pragma once

#include "runtime/io/endpoints.hpp"

namespace flowrun {

// How a stage's work says that a part of it will end after it has returned, on a disk or a GPU for
// example. Each call gives that part's Done, and the chunk moves on once all of those were called.
using Later = std::function<Done()>;

}  // namespace flowrun
