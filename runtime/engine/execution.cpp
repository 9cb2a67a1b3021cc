#include "runtime/engine/execution.hpp"

#include <tbb/task_arena.h>

#include <deque>

#include "runtime/device/out_of_memory.hpp"
#include "runtime/engine/checkpointer.hpp"
#include "runtime/engine/exchange.hpp"
#include "runtime/engine/pass.hpp"
#include "runtime/io/tiled_source.hpp"
#include "runtime/plan/layout.hpp"
#include "runtime/plan/resumption.hpp"

namespace flowrun {
namespace {

class Execution {
 public:
  Execution(const Plan& plan, const Settings& settings, const Resources& resources,
            const RunOptions& options)
      : plan_{plan},
        graph_{plan.graph},
        options_{options},
        may_give_up_{options.give_up && !resources.is_live && resources.ranks == nullptr &&
                     is_pure(graph_)},
        drains_{resources.is_live && !graph_.inflows.empty() && options.cancel != nullptr},
        failure_{drains_ ? &drained_ : options.cancel},
        meters_{tbb::this_task_arena::max_concurrency()},
        admission_{graph_, failure_, settings},
        store_memory_{std::make_shared<Budget>(plan.limits.host - plan.sizing.peak.host,
                                               &resources.machine.host_memory())},
        context_{graph_,  settings,      failure_,
                 meters_, options.trace, {store_memory_, resources.scratch_folder}},
        machine_{resources.machine},
        ranks_{resources.ranks},
        services_{graph_.services()},
        journal_{resources.journal},
        inputs_{resources.inputs},
        resumable_{options.resumes && journal_.has_outputs() &&
                   obstacle_to_resuming(plan).empty()} {
    context_.kept_kernels = resources.kept_kernels;
    for (const Value& value : graph_.values) {
      if (value.store) value.store->place_in(context_.space);
      if (value.spill) value.spill->place_in(context_.space);
    }
    for (const Output& output : graph_.outputs)
      context_.deliveries.push_back(output.sink->is_ordered() ? Delivery::ordered
                                                              : Delivery::direct);
    for (const Segment& segment : plan.segments) {
      const Deal deal = ranks_ != nullptr ? Exchange::deal(*ranks_, graph_, segment) : Deal{};
      schedulers_.emplace_back(graph_, segment, static_cast<int>(schedulers_.size()), deal,
                               context_.deliveries);
    }
    if (ranks_ != nullptr)
      context_.exchange =
          &exchange_.emplace(*ranks_, context_, admission_, schedulers_, resources.is_early);
  }

  void run(Report& report) {
    start_services();
    if (ranks_ != nullptr) resumable_ = ranks_->gather(resumable_ ? 1 : 0)[0] == 1;
    report.resumed =
        checkpointer_.restore(journal_.begin(resumable_ ? structure_of(plan_) : "", plan_.grains));
    const Stopping stopping = [this] { return failure_.stopping(); };
    if (exchange_) {
      exchange_->open_sinks(stopping);
    } else {
      for (const Output& output : graph_.outputs) output.sink->open(stopping);
    }
    require_scratch(plan_.spilling, context_.space.scratch_folder);
    try {
      report.streaming_seconds += run_passes();
    } catch (const GpuMemoryTaken& error) {
      if (!report.resumed && is_repeatable()) throw;
      throw DeviceError{error.what()};
    } catch (const DeviceError& error) {
      blame_foreign_code(error);
      throw;
    } catch (const Cancelled&) {
      throw;
    } catch (const Error&) {
      require_unchanged(inputs_);  // which would be the cause
      throw;
    }
    require_unchanged(inputs_);
    if (ranks_ != nullptr) {
      if (!ranks_->is_first()) checkpointer_.persist_drafts();
      failure_.rethrow();
      ranks_->meet();
    }
    if (ranks_ == nullptr || ranks_->is_first()) commit();

    meters_.add_to(report);
    for (const Value& value : graph_.values) {
      if (value.tiles == nullptr) continue;
      report.chunks_decoded_on_cpu += value.tiles->array().tiles_decoded.exchange(0);
      report.chunks_decoded_on_device += value.tiles->array().tiles_decoded_on_device.exchange(0);
      report.stored_bytes_read += value.tiles->array().stored_bytes_read.exchange(0);
    }
    for (const ChunkScheduler& scheduler : schedulers_) count_chunks(scheduler, report);
    report.passes = std::max(report.passes, plan_.passes());
    report.peak_device_bytes = std::max(report.peak_device_bytes, plan_.sizing.peak.device);
    report.peak_host_bytes =
        std::max(report.peak_host_bytes, plan_.sizing.peak.host + store_memory_->peak());
  }

 private:
  bool is_repeatable() const {
    const auto is_a_draft = [](const Output& output) {
      return !output.is_users() || output.sink->can_resume();
    };
    return is_pure(graph_) && graph_.inflows.empty() &&
           std::ranges::all_of(graph_.outputs, is_a_draft);
  }

  void commit() {
    refuse_to_replace_with_nothing();
    for (const Output& output : graph_.outputs) output.sink->sync();
    failure_.rethrow();
    journal_.commit([&] {
      for (const Output& output : graph_.outputs) output.sink->commit();
    });
  }

  void count_chunks(const ChunkScheduler& scheduler, Report& report) const {
    report.chunks += scheduler.chunks();
    for (int k = 0; k < std::ssize(scheduler.queues()) && scheduler.segment().computes(graph_);
         ++k) {
      const ChunkScheduler::DeviceQueue& queue = scheduler.queues()[k];
      if (queue.layout == nullptr) continue;
      const bool on_cpu = queue.layout->place == Place::cpu;
      report.add_share({0, on_cpu ? static_cast<int>(plan_.gpus.size()) : k,
                        on_cpu ? "cpu" : fmt::format("cuda:{}", plan_.gpus[k]), queue.chunks});
    }
  }

  void start_services() {
    const bool slow_source = std::ranges::any_of(
        graph_.values, [](const Value& v) { return v.source && v.source->is_slow(); });
    const bool slow_sink = std::ranges::any_of(
        graph_.outputs, [](const Output& o) { return o.sink->waits_for_disk(); });
    if (slow_source || slow_sink)
      context_.disk = std::make_unique<Disk>(context_.settings.io_uring);
    if (!plan_.uses(Place::cuda)) return;
    context_.gpus = start_gpus(machine_, plan_, context_.settings.scheme,
                               tbb::this_task_arena::max_concurrency());
  }

  double run_passes() {
    // Where only chunks are waited for, each one's end lets a cancellation take effect.
    std::jthread watcher;
    if (!graph_.inflows.empty() || !services_.empty() || options_.progress || exchange_ ||
        may_give_up_)
      watcher = std::jthread{[this](const std::stop_token& stop) { watch(stop); }};
    std::vector<std::jthread> pumps;
    std::jthread saver;
    if (resumable_ && context_.settings.checkpoint != 0.0) {
      saver = std::jthread{[this](const std::stop_token& stop) {
        failure_.attempt([&] { checkpointer_.keep_saving(journal_, stop); });
      }};
    }
    // Until its readers have started, nothing would hold a pipe back.
    const auto start_pipes = [&] {
      for (size_t k = pumps.size(); k < graph_.inflows.size(); ++k) {
        pumps.emplace_back(
            [this, k](const std::stop_token& stop) { pump(graph_.inflows[k], stop); });
      }
    };
    for (HostService* service : services_)
      service->start([this](const std::exception_ptr& error) { failure_.set(error); });
    double seconds = 0;
    for (int pass = 0; pass < plan_.passes(); ++pass) {
      std::vector<ChunkScheduler*> schedulers;
      for (ChunkScheduler& scheduler : schedulers_) {
        // One that finished before a checkpoint has let go of its stores.
        if (scheduler.segment().level.pass == pass && !scheduler.closed())
          schedulers.push_back(&scheduler);
      }
      failure_.attempt([&] {
        seconds +=
            run_pass(context_, admission_, schedulers, pass + 1 == plan_.passes(), start_pipes);
        if (ranks_ == nullptr) return;
        seconds -= now();
        ranks_->meet();
        seconds += now();
      });
      for (const Kept& kept : plan_.spilling.kept) {
        Spill* spill = graph_.outputs[kept.output].spill.get();
        if (spill != nullptr && kept.passes.end == pass + 1) spill->discard();
      }
    }
    saver = {};
    for (HostService* service : services_) service->finish();
    failure_.rethrow();
    return seconds;
  }

  // A fault breaks the whole GPU and surfaces in some later call, which says nothing of its cause.
  void blame_foreign_code(const DeviceError& error) const {
    std::vector<std::string> suspects;
    for (const Value& value : graph_.values) {
      if (!value.step || !value.step->user.foreign || value.place != Place::cuda) continue;
      suspects.push_back(graph_.nodes[*value.nodes.begin()].text());
    }
    try {
      for (size_t k = 0; k < context_.gpus.size() && !suspects.empty(); ++k)
        context_.gpus[k].device->free_memory();
    } catch (const DeviceError&) {
      throw DeviceError{
          fmt::format("the GPU faulted in {}: {}", fmt::join(suspects, " or "), error.what())};
    }
  }

  // Copies a pipe into its store whenever that has room.
  void pump(const Inflow& inflow, const std::stop_token& stop) {
    const Stopping stopping = [&] { return stop.stop_requested() || failure_.stopping(); };
    std::vector<u8> bytes(256 * KiB);
    try {
      while (inflow.store->await_room(stop) && !stopping()) {
        const double begin = now();
        const size_t count = inflow.feed->read(bytes, stopping);
        meters_.add_span(Stage::read, begin, now());
        if (count == 0) {
          inflow.store->close();
          break;
        }
        meters_.add_bytes(Stage::read, static_cast<int64_t>(count));
        inflow.store->append({bytes.data(), count});
        admission_.review();
      }
    } catch (...) {
      if (!stopping()) failure_.set(std::current_exception());
    }
    admission_.review();
  }

  // Lets time and cancellation take effect, and reports progress.
  void watch(const std::stop_token& stop) {
    constexpr double kPatienceSeconds = 0.5;
    const double pause = context_.settings.trial ? 0 : 0.1;
    const double interval = std::clamp(context_.settings.latency / 4, 0.001, 0.025);
    double last_uncancelled = now();
    for (double reported = started_; sleep_unless_stopped(interval, stop);) {
      if (drains_ && *options_.cancel && !drained_) drain();
      if (may_give_up_ && !*options_.cancel) last_uncancelled = now();
      if (may_give_up_ && now() - last_uncancelled > kPatienceSeconds) {
        const std::scoped_lock between_checkpoints{checkpointer_.saving};
        options_.give_up({});
      }
      admission_.review();
      if (failure_.stopping()) std::ranges::for_each(services_, &HostService::abort);
      if (!options_.progress || now() - reported < pause) continue;
      reported = now();
      failure_.attempt([&] { options_.progress(progress()); });
    }
  }

  // Before a live job stops, what its pipes have delivered goes on to its outputs.
  void drain() {
    constexpr double kLongestSeconds = 1;
    constexpr int kQuietLooks = 3;
    const double begin = now();
    for (int quiet = 0; quiet < kQuietLooks && now() - begin < kLongestSeconds;) {
      quiet = admission_.hurry() ? 0 : quiet + 1;
      std::this_thread::sleep_for(std::chrono::milliseconds{2});
    }
    drained_ = true;
  }

  Progress progress() {
    std::vector<Extent> lengths;
    graph_.lengths.measure(lengths);
    double done = 0;
    double total = 0;
    admission_.inspect([&] {
      for (const ChunkScheduler& scheduler : schedulers_) {
        const int64_t ticks = scheduler.segment().ticks_to_cover(graph_, [&](int length) {
          return lengths[length].final ? lengths[length].count : graph_.lengths.guess(length);
        });
        const double weight = work_per_tick(graph_, scheduler.segment());
        total += weight * static_cast<double>(ticks);
        done += weight * static_cast<double>(std::min(ticks, scheduler.done_ticks()));
      }
    });
    const auto has_ended = [](const Inflow& in) { return in.store->extent().final; };
    const bool known =
        total > 0 && (context_.settings.trial || std::ranges::all_of(graph_.inflows, has_ended));
    return {now() - started_, std::max(meters_.bytes(Stage::read), meters_.bytes(Stage::write)),
            known ? std::optional{done / total} : std::nullopt};
  }

  // A pipe is most often empty because the command before it failed.
  void refuse_to_replace_with_nothing() const {
    for (const Inflow& inflow : graph_.inflows) {
      const Extent delivered = inflow.store->extent();
      if (delivered.count > 0 || !delivered.final) continue;
      for (const Output& output : graph_.outputs) {
        const FileWriter* file = output.sink->roles().file;
        if (file == nullptr || file->replaces().empty()) continue;
        throw InputError{
            fmt::format("the input pipe was empty: it delivered nothing, so '{}' was left as it is",
                        file->replaces())};
      }
    }
  }

  const Plan& plan_;
  const Graph& graph_;
  const RunOptions& options_;
  double started_ = now();
  bool may_give_up_;
  bool drains_;
  std::atomic<bool> drained_ = false;
  Failure failure_;
  Meters meters_;
  std::deque<ChunkScheduler> schedulers_;
  Admission admission_;
  std::shared_ptr<Budget> store_memory_;
  Context context_;
  Machine& machine_;
  Ranks* ranks_;
  std::vector<HostService*> services_;
  Journal& journal_;
  std::span<const InputFile> inputs_;
  bool resumable_;
  Checkpointer checkpointer_{context_, admission_, schedulers_, ranks_};
  std::optional<Exchange> exchange_;
};

}  // namespace

bool is_pure(const Graph& graph) {
  return std::ranges::none_of(
      graph.values, [](const Value& value) { return value.step && !value.step->is_pure(); });
}

void execute(const Plan& plan, const Settings& settings, const Resources& resources,
             const RunOptions& options, Report& report) {
  Execution{plan, settings, resources, options}.run(report);
}

}  // namespace flowrun
