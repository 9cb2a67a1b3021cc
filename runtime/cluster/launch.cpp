#include "runtime/cluster/launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "runtime/base/environment.hpp"
#include "runtime/base/library.hpp"
#include "runtime/base/own_file.hpp"
#include "runtime/base/workers.hpp"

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

constexpr const char* kIfAlone = "if this process has a job of its own, set FLOWRUN_MPI=off";

// Without one of PMI's versions, an MPI aborts with a page of text, or starts alone.
bool can_reach_others() {
  return std::ranges::any_of(std::array{"PMIX_RANK", "PMI_RANK", "PMI_FD", "OMPI_COMM_WORLD_RANK"},
                             [](const char* name) { return from_environment(name).has_value(); });
}

[[noreturn]] void refuse_unseen(long processes) {
  throw InputError{fmt::format(
      "{} processes were started, but MPI doesn't see them all. To share one job, use srun "
      "--mpi=pmix, or the mpirun of the MPI that flowrun was built with; {}",
      processes, kIfAlone)};
}

}  // namespace

std::unique_ptr<Transport> start_mpi_if_launched(const Log& log) {
  const long processes = launched_processes();
  if (processes <= 1) return nullptr;
  if (!can_reach_others()) refuse_unseen(processes);
  // The engine lies in bin, in lib, or in a folder of lib's for its architecture.
  const std::filesystem::path above =
      std::filesystem::canonical(own_file()).parent_path().parent_path();
  const Library module{
      {above / "lib" / "flowrun" / "mpi.so", above / "flowrun" / "mpi.so"},
      fmt::format("to share one job, build flowrun where MPI is installed; {}", kIfAlone)};
  // MPI waits for every process, and a large cluster may take minutes.
  const std::jthread adviser{[&](const std::stop_token& stop) {
    constexpr double kUsualSeconds = 5;
    if (!sleep_unless_stopped(kUsualSeconds, stop)) return;
    log.write(LogLevel::warn,
              fmt::format("flowrun: waiting for all {} processes to start flowrun; {}", processes,
                          kIfAlone));
  }};
  std::unique_ptr<Transport> transport{FLOWRUN_SYMBOL(module, flowrun_start_mpi)()};
  if (!transport) throw Error{"this MPI lacks MPI_THREAD_SERIALIZED, which flowrun needs"};
  if (transport->size() != processes) refuse_unseen(processes);
  return transport;
}

}  // namespace flowrun
