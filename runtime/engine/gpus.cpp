#include "runtime/engine/gpus.hpp"

#include "runtime/base/log.hpp"
#include "runtime/device/numa.hpp"
#include "runtime/device/out_of_memory.hpp"

namespace flowrun {
namespace {

// None if a step allocates for itself, since that may need the room of another pass's slots.
int64_t slots_of_largest_pass(const Plan& plan, size_t gpu) {
  std::vector<int64_t> passes(plan.passes());
  for (const Segment& segment : plan.segments) {
    if (segment.reserve > 0) return 0;
    if (segment.place == Place::cuda && std::cmp_less(gpu, segment.gpus))
      passes[segment.level.pass] += round_up(segment.unlent_bytes(), kGpuAlignment);
  }
  return std::ranges::max(passes);
}

Memory place_tiers(const Plan& plan, Accelerator& gpu) {
  if (plan.sizing.tiers.empty()) return nullptr;
  Memory memory;
  try {
    memory = gpu.allocate(memory_of(plan.sizing.tiers));
  } catch (const GpuMemoryTaken&) {
    log_at(LogLevel::debug,
           "tier: all stays on the host, since others have taken the GPU's memory");
  }
  for (const TierPlan& kept : plan.sizing.tiers) {
    kept.tier->place_in(gpu, memory ? memory.get() + kept.offset : nullptr);
    if (kept.output < 0) continue;
    const Output& output = plan.graph.outputs[kept.output];
    if (output.store) output.store->keep_in(*kept.tier);
    if (output.spill) output.spill->keep_in(*kept.tier);
  }
  return memory;
}

}  // namespace

Memory Gpu::take(int64_t bytes) {
  if (slot_bytes == 0) return device->allocate(bytes);
  return {slots,
          slots.get() + std::exchange(taken_bytes, taken_bytes + round_up(bytes, kGpuAlignment))};
}

std::vector<Gpu> start_gpus(Machine& machine, const Plan& plan, Scheme scheme, int threads) {
  std::vector<Gpu> gpus;
  std::vector<std::vector<int>> cores;
  // Threads of its own would take longer to start than a lone small chunk takes to cross.
  const bool is_brief = plan.sizing.staging.threads <= 1 &&
                        std::ranges::all_of(plan.segments, [&](const Segment& segment) {
                          return segment.has_one_chunk(plan.graph);
                        });
  for (const int ordinal : plan.gpus)
    cores.push_back(is_brief ? std::vector<int>{} : machine.gpu(ordinal).near_cores());
  const bool one_node = std::ranges::count(cores, cores[0]) == std::ssize(cores);
  for (size_t k = 0; k < cores.size(); ++k) {
    Accelerator& device = machine.gpu(plan.gpus[k]);
    Gpu& gpu = gpus.emplace_back(&device, std::make_unique<Staging>(device, plan.sizing.staging));
    gpu.slot_bytes = slots_of_largest_pass(plan, k);
    gpu.slots = device.allocate(gpu.slot_bytes);
    const std::span near = scheme == Scheme::single && !one_node ? std::span<int>{} : cores[k];
    const OnCores starting_threads{near};
    gpu.completion = std::make_unique<Completion>(near);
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
  gpus[0].tiers = place_tiers(plan, *gpus[0].device);
  return gpus;
}

}  // namespace flowrun
