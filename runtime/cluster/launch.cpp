#include "runtime/cluster/launch.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>

#include "runtime/base/library.hpp"
#include "runtime/base/own_file.hpp"

namespace flowrun {
namespace {

// Open MPI's, MPICH's and Slurm's. The last also shows in what mpirun starts within an allocation.
long launched_processes() {
  const char* choice = std::getenv("FLOWRUN_MPI");
  if (choice != nullptr && std::string_view{choice} == "off") return 1;
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* count = std::getenv(name)) return std::strtol(count, nullptr, 10);
  }
  return 1;
}

}  // namespace

std::unique_ptr<Transport> start_mpi_if_launched() {
  const long processes = launched_processes();
  if (processes <= 1) return nullptr;
  // The engine lies in bin, in lib, or in a folder of lib's for its architecture.
  const std::filesystem::path above =
      std::filesystem::canonical(own_file()).parent_path().parent_path();
  const Library module{{above / "lib" / "flowrun" / "mpi.so", above / "flowrun" / "mpi.so"},
                       "to run on several ranks, build flowrun where MPI is installed, or set "
                       "FLOWRUN_MPI=off if each process has a job of its own"};
  std::unique_ptr<Transport> transport{FLOWRUN_SYMBOL(module, flowrun_start_mpi)()};
  if (!transport) throw Error{"this MPI lacks MPI_THREAD_SERIALIZED, which flowrun needs"};
  if (transport->size() != processes) {
    throw InputError{fmt::format(
        "{} processes were started, but MPI sees {}; use srun --mpi=pmix, or the mpirun of the MPI "
        "that flowrun was built with",
        processes, transport->size())};
  }
  return transport;
}

}  // namespace flowrun
