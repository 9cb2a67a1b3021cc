#include "kernels/hmmsearch/steps.hpp"

#include "embedded/batch.hpp"
#include "embedded/hmm_domains.hpp"
#include "embedded/hmm_filters.hpp"
#include "embedded/hmm_layout.hpp"
#include "embedded/hmm_regions.hpp"
#include "embedded/hmm_rows.hpp"
#include "embedded/hmm_screen.hpp"
#include "embedded/hmm_warp.hpp"

namespace flowrun::hmm {
namespace {

constexpr int64_t kWarps = 4096;  // enough to fill a GPU

}  // namespace

std::string cuda_source_of(Task task) {
  // Of a thread's 168 or 255, which the kernels' launch bounds allow.
  const int registers = task == Task::filter ? 132 : 176;
  std::string source = fmt::format("constexpr int kRowRegisters = {};\n", registers) +
                       embedded::batch + embedded::hmm_layout + embedded::hmm_warp +
                       embedded::hmm_rows + embedded::hmm_filters;
  if (task == Task::filter) return source + embedded::hmm_screen;
  const bool resolves = task == Task::resolve;
  return source + (resolves ? embedded::hmm_domains : embedded::hmm_regions) +
         fmt::format("FLOWRUN_KERNEL(__launch_bounds__(32, 8) run, 2) {{ each_item<{}>(call); }}\n",
                     resolves ? "resolve" : "find_regions");
}

SearchStep::SearchStep(Grain grain, Task task, std::shared_ptr<TableBlock> tables,
                       Bins::Options options)
    : bins{std::make_shared<Bins>(std::move(options))},
      task_{task},
      tables_{std::move(tables)},
      row_bytes_{tables_->row_bytes()},
      judges_{std::clamp<int64_t>(grain.most / row_bytes_, 1, kWarps / 2)} {
  granule = bins->options().room.result;
  // With few models a bin of targets is soon done, and one with matrices has few items. It takes
  // many of either to fill a GPU.
  chunking = OnePerChunk{task == Task::filter ? 12 : task == Task::resolve ? 8 : 4};
}

Stream SearchStep::add(Builder& graph, const Stream& in, std::shared_ptr<SerialHostStage> producer,
                       const std::shared_ptr<SearchStep>& step, int64_t guess) {
  const Stream frames = binned(graph, in, std::move(producer), step->bins, guess);
  step->inputs = {graph.input(frames, Reach::blocks(step->granule, frames.frame_size()))};
  if (graph.site().place == Place::cuda) {
    const int64_t bytes = step->tables_->bytes();
    step->inputs.push_back(
        graph.input(graph.table(step->tables_, DType::uint8, {bytes}), Reach::whole(bytes)));
  }
  return graph.step(step, {DType::uint8, {step->granule}, frames.length});
}

Memory SearchStep::run_on_host(const Bin& bin, int64_t part) const {
  const BinRoom room = bin.room();
  const Memory frame = bins->space().allocate(room.frame);
  const Memory work = bins->space().allocate(std::max(room.work, row_bytes_));
  Memory results = bins->space().allocate(room.result);
  bin.pack(part, 0, {frame.get(), static_cast<size_t>(room.frame)});
  run_on_cpu(task_, tables_->tables(Place::cpu), *reinterpret_cast<const Batch*>(frame.get()),
             work.get(), results.get());
  return results;
}

int64_t SearchStep::workspace(int64_t capacity, Place place) const {
  if (task_ != Task::filter) return bins->options().room.work;
  if (place == Place::cpu) return row_bytes_;
  return Queue::bytes_for(capacity) + (tables_->deepest() > kDeepest ? judges_ * row_bytes_ : 0);
}

Kernel SearchStep::cpu_kernel(int64_t) const {
  return [task = task_, &tables = tables_->tables(Place::cpu)](const Launch& launch) {
    run_on_cpu(task, tables, *reinterpret_cast<const Batch*>(launch.in[0].data), launch.work,
               launch.out.data);
  };
}

Kernel SearchStep::cuda_kernel(const Module& module, int64_t) const {
  if (task_ != Task::filter)
    return [run = module.function("run")](const Launch& launch) { run(launch, kWarps * kLanes); };
  return [this, reset = module.function("reset"), screen = module.function("screen"),
          judge = module.function("judge_all")](Launch launch) {
    launch.frames = row_bytes_;
    reset(launch, 1);
    screen(launch, kWarps * kLanes);
    judge(launch, judges_ * kLanes);
  };
}

}  // namespace flowrun::hmm
