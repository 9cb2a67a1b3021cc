#include "runtime/engine/pass.hpp"

#include "runtime/engine/exchange.hpp"
#include "runtime/engine/host_executor.hpp"
#include "runtime/engine/pipeline.hpp"

namespace flowrun {
namespace {

// One for each device that takes a segment's chunks.
struct Executors {
  // `row` is the next one in the trace.
  Executors(Context& context, const Segment& segment, int& row) {
    const auto first_row = [&](const Segment& layout) {
      return std::exchange(row, row + layout.slots);
    };
    if (segment.place == Place::cpu) {
      cpu.emplace(context, segment, first_row(segment));
      return;
    }
    for (int k = 0; k < segment.gpus; ++k)
      gpus.emplace_back(context, segment, first_row(segment), context.gpus[k]);
    for (const Segment& twin : segment.twin) cpu.emplace(context, twin, first_row(twin));
  }

  std::list<DeviceExecutor> gpus;
  std::optional<HostExecutor> cpu;
};

}  // namespace

double run_pass(Context& context, Admission& admission, std::span<ChunkScheduler* const> schedulers,
                bool last, const std::function<void()>& ready) {
  // All that may throw comes first, since nodes mustn't be destroyed before their graph is idle.
  std::deque<Executors> executors;
  int row = 0;
  for (Gpu& gpu : context.gpus) gpu.taken_bytes = 0;
  for (const ChunkScheduler* scheduler : schedulers)
    executors.emplace_back(context, scheduler->segment(), row);
  std::list<std::vector<Slot>> guests;
  flow::graph graph;
  std::list<Pipeline> pipelines;
  std::list<InOrder> orders;
  for (size_t k = 0; k < schedulers.size(); ++k) {
    ChunkScheduler& scheduler = *schedulers[k];
    const Pipeline::Shared shared{graph, context, admission, scheduler,
                                  orders.emplace_back(context, admission, scheduler)};
    for (DeviceExecutor& gpu : executors[k].gpus) pipelines.emplace_back(shared, gpu);
    if (std::optional<HostExecutor>& cpu = executors[k].cpu) pipelines.emplace_back(shared, *cpu);
    if (!scheduler.is_dealt() || !scheduler.has_ordered_results()) continue;
    const int threads = tbb::this_task_arena::max_concurrency();
    pipelines.emplace_back(shared, guests.emplace_back(threads));
  }
  std::vector<Admission::Entry> entries;
  for (Pipeline& pipeline : pipelines) entries.push_back(pipeline.entry());
  const auto may_abandon = [&] {
    return context.exchange == nullptr || context.exchange->all_satisfied();
  };
  ready();
  const double begin = now();
  admission.begin_pass(std::move(entries), last ? std::function<bool()>{may_abandon} : nullptr);
  for (Pipeline& pipeline : pipelines) pipeline.offer_tickets();
  graph.wait_for_all();
  const double seconds = now() - begin;
  orders.clear();  // a sink's own thread may still be telling its scheduler of the last result
  admission.begin_pass({}, nullptr);
  context.failure.rethrow();
  // A flow graph that loses a message still returns normally.
  for (const ChunkScheduler* scheduler : schedulers) {
    if (!scheduler->exhausted() || scheduler->is_busy())
      throw Error{"chunks were lost; this is a bug in flowrun"};
  }
  return seconds;
}

}  // namespace flowrun
