#pragma once

#include "runtime/base/log.hpp"
#include "runtime/cluster/transport.hpp"

namespace flowrun {

// Starts MPI if mpirun or srun made this process one of several, and otherwise gives nothing.
std::unique_ptr<Transport> start_mpi_if_launched(const Log& log);

}  // namespace flowrun
