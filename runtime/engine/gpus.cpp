#include "runtime/engine/gpus.hpp"

#include "runtime/device/numa.hpp"

namespace flowrun {

std::vector<Gpu> start_gpus(Machine& machine, const Plan& plan, Scheme scheme, int threads) {
  std::vector<Gpu> gpus;
  std::vector<std::vector<int>> cores;
  for (const int ordinal : plan.gpus) cores.push_back(machine.gpu(ordinal).near_cores());
  const bool one_node = std::ranges::count(cores, cores[0]) == std::ssize(cores);
  for (size_t k = 0; k < cores.size(); ++k) {
    Accelerator& device = machine.gpu(plan.gpus[k]);
    Gpu& gpu = gpus.emplace_back(&device, std::make_unique<Staging>(device, plan.sizing.staging));
    const OnCores near{scheme == Scheme::single && !one_node ? std::span<int>{} : cores[k]};
    gpu.completion = std::make_unique<Completion>();
    // TBB's workers roam, so under `shared` each NUMA node has a pool of its own.
    if (scheme == Scheme::shared && cores[k].empty()) continue;
    const size_t first_of_node = std::ranges::find(cores, cores[k]) - cores.begin();
    const size_t owner = scheme == Scheme::single   ? 0
                         : scheme == Scheme::paired ? k
                                                    : first_of_node;
    gpu.feeder_count =
        scheme == Scheme::shared ? std::min(threads, static_cast<int>(cores[k].size())) : 1;
    gpu.feeders =
        owner < k ? gpus[owner].feeders : std::make_shared<BlockingWorkers>(gpu.feeder_count);
  }
  for (const MirrorPlan& mirror : plan.sizing.mirrors)
    gpus[0].mirrors.push_back(std::make_unique<Mirror>(*gpus[0].device, mirror));
  return gpus;
}

}  // namespace flowrun
