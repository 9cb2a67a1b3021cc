#include "runtime/engine/pipeline.hpp"

#include <tbb/task_arena.h>

#include "runtime/device/profiled_range.hpp"

namespace flowrun {

template <class Work>
StageNode::Work Pipeline::guarded(Work work) {
  return [&failure = shared_.context.failure, work](Slot& slot, const Later& later) {
    failure.attempt([&] { work(slot, later); });
  };
}

// A worker goes from one CPU chunk to the next, and would never look for a GPU's or a rank's unless
// those were urgent.
Pipeline::Pipeline(const Shared& shared, const Segment* layout, std::span<Slot> slots,
                   bool is_urgent)
    : shared_{shared},
      segment_{shared.scheduler.segment()},
      queue_{shared.scheduler.add_queue(layout, slots)},
      priority_{is_urgent ? 1 : flow::no_priority},
      limiter_{shared.graph, slots.size()},
      admit_{shared.graph, flow::unlimited, [this](Slot*, auto&) { admit(); }, priority_},
      retire_{shared.graph, flow::unlimited,
              [this](Slot* slot, auto& ports) { retire(*slot, ports); }, priority_},
      last_{&flow::output_port<0>(admit_)} {
  flow::make_edge(limiter_, admit_);
  if (!shared.in_order.parks()) return;
  // A worker runs its newest task first. Where early results are parked, nothing would stop it from
  // running ahead of an old chunk for which all others wait, so each task takes the oldest.
  line_.emplace();
  const auto oldest = [this](Slot* slot) {
    line_->try_pop(slot);
    return slot;
  };
  oldest_first_.emplace(shared.graph, flow::unlimited, oldest, priority_);
  append(*oldest_first_, *oldest_first_);
}

Pipeline::Pipeline(const Shared& shared, Executor& cpu)
    : Pipeline{shared, &cpu.layout(), cpu.slots(), false} {
  if (segment_.rounds > 1) accumulation_.emplace(shared.graph, shared.context, cpu, nullptr);
  add_read(cpu);
  add_compute(cpu, Ends::at_once, guarded(std::bind_front(&Executor::compute, &cpu)));
  if (accumulation_) add_rounds();
  add_write(cpu);
  add_order_and_retire();
}

Pipeline::Pipeline(const Shared& shared, DeviceExecutor& gpu)
    : Pipeline{shared, &gpu.layout(), gpu.slots(), !shared.scheduler.segment().twin.empty()} {
  feeders_ = gpu.gpu().feeders.get();
  if (segment_.large_tiles > 0 && !segment_.mapped)
    accumulation_.emplace(shared.graph, shared.context, gpu, &gpu);
  pieces_.emplace(
      shared.graph, flow::unlimited, [this](const Piece& piece) { do_piece(piece); }, priority_);
  add_read(gpu);
  if (gpu.layout().uses(Route::decoded)) add_decode(gpu);
  add_upload(gpu);
  if (accumulation_) {
    Accumulation* tiles = &*accumulation_;
    add_stage(
        {"stagger", Ends::anywhere, guarded(std::bind_front(&Accumulation::await_start, tiles))});
    add_compute(gpu, Ends::anywhere, guarded(std::bind_front(&Accumulation::compute, tiles)));
    add_rounds();
  } else {
    add_compute(gpu, Ends::anywhere, guarded(std::bind_front(&Executor::compute, &gpu)));
  }
  add_write(gpu);
  add_order_and_retire();
}

Pipeline::Pipeline(const Shared& shared, std::span<Slot> slots)
    : Pipeline{shared, nullptr, slots, true} {
  add_stage({"preview", Ends::at_once, guarded([this](Slot& slot, const Later&) {
               shared_.in_order.preview(slot.ordered);
             })});
  add_order_and_retire();
}

void Pipeline::append(flow::receiver<Slot*>& input, flow::sender<Slot*>& output) {
  flow::make_edge(*std::exchange(last_, &output), input);
  if (first_ == nullptr) first_ = &input;
}

StageNode& Pipeline::add_stage(StageNode::Spec spec) {
  StageNode& stage =
      stages_.emplace_back(shared_.graph, shared_.context.failure, priority_, std::move(spec));
  append(stage.input(), stage.output());
  return stage;
}

StageNode::Ends Pipeline::ends_of_disk_work() const {
  return shared_.context.disk ? Ends::anywhere : Ends::at_once;
}

void Pipeline::add_read(Executor& executor) {
  const StageNode::Work read = guarded([this, &executor](Slot& slot, const Later& later) {
    if (accumulation_) {
      accumulation_->locate(slot);
    } else {
      executor.locate(slot);
    }
    executor.read(slot, later);
    if (decoding_) decoding_->begin(slot);
  });
  read_ = &add_stage({"read", ends_of_disk_work(), read, feeders_}).input();
}

void Pipeline::share_out(std::function<void()> work, const Later& later) {
  Piece piece{std::move(work), later()};
  if (feeders_ != nullptr) {
    feeders_->post([this, piece = std::move(piece)] { do_piece(piece); });
  } else {
    pieces_->try_put(piece);
  }
}

void Pipeline::do_piece(const Piece& piece) const {
  const ProfiledRange range{"upload piece"};
  shared_.context.failure.attempt(piece.work);
  piece.done(nullptr);
}

void Pipeline::add_decode(DeviceExecutor& gpu) {
  DeviceDecoding* decoding = &decoding_.emplace(shared_.context, gpu);
  const auto fetch = [this, decoding](Slot& slot, const Later& later) {
    for (std::function<void()>& run : decoding->fetch(slot)) share_out(std::move(run), later);
  };
  StageNode& first = add_stage({"fetch", Ends::on_workers, guarded(fetch), feeders_});
  add_stage({"decode", Ends::anywhere, guarded(std::bind_front(&DeviceDecoding::decode, decoding)),
             feeders_});
  const auto fork = [this, decoding](Slot* slot, Fork::output_ports_type& ports) {
    auto& [onwards, again] = ports;
    bool has_more = false;
    shared_.context.failure.attempt([&] { has_more = decoding->end_batch(*slot); });
    (has_more ? again : onwards).try_put(slot);
  };
  batches_.emplace(shared_.graph, flow::unlimited, fork, priority_);
  append(*batches_, flow::output_port<0>(*batches_));
  flow::make_edge(flow::output_port<1>(*batches_), first.input());
}

void Pipeline::add_upload(DeviceExecutor& gpu) {
  const auto upload = [this, &gpu](Slot& slot, const Later& later) {
    for (const DeviceExecutor::Piece& piece : gpu.upload(slot))
      share_out([&gpu, piece] { gpu.upload_piece(piece); }, later);
  };
  const bool has_pieces = gpu.layout().uses(Route::staged);
  add_stage({"upload", has_pieces ? Ends::on_workers : Ends::at_once, guarded(upload), feeders_});
}

void Pipeline::add_compute(Executor& executor, Ends ends, StageNode::Work work) {
  StageNode::Spec spec{"compute", ends, std::move(work), feeders_};
  if (segment_.calls == Calls::ordered) {
    in_sequence_.emplace(shared_.graph,
                         [](Slot* slot) { return static_cast<size_t>(slot->sequence); });
    append(*in_sequence_, *in_sequence_);
    spec.concurrency = flow::serial;
    spec.threads = &callers_.emplace(1);
  } else if (segment_.calls == Calls::per_processor) {
    const Segment& layout = executor.layout();
    const int processors = layout.place == Place::cpu ? tbb::this_task_arena::max_concurrency() : 1;
    spec.threads = &callers_.emplace(std::min(processors, layout.slots));
  } else if (segment_.calls == Calls::blocking) {
    spec.threads = &callers_.emplace(executor.layout().slots);
  }
  add_stage(std::move(spec));
}

void Pipeline::add_rounds() {
  const auto fork = [this](Slot* slot, Fork::output_ports_type& ports) {
    auto& [onwards, again] = ports;
    (accumulation_->next_round(*slot) ? again : onwards).try_put(slot);
  };
  rounds_.emplace(shared_.graph, flow::unlimited, fork, priority_);
  append(*rounds_, flow::output_port<0>(*rounds_));
  flow::make_edge(flow::output_port<1>(*rounds_), *read_);
}

void Pipeline::add_write(Executor& executor) {
  const auto write = [this, &executor](Slot& slot, const Later& later) {
    executor.write(slot, later);
    if (shared_.scheduler.has_ordered_results()) shared_.in_order.prepare(slot);
    executor.release(slot);
  };
  add_stage({"write", ends_of_disk_work(), guarded(write)});
}

void Pipeline::add_order_and_retire() {
  InOrder& in_order = shared_.in_order;
  // Not guarded: later chunks wait for this one even when the run is stopping.
  const auto order = [&in_order](Slot& slot, const Later& later) {
    in_order.add(std::move(slot.ordered), std::bind_front(later(), nullptr));
  };
  if (shared_.scheduler.has_ordered_results())
    add_stage({"order", in_order.has_own_thread() ? Ends::anywhere : Ends::on_workers, order});
  flow::make_edge(*last_, retire_);
  flow::make_edge(flow::output_port<0>(retire_), *first_);
  flow::make_edge(flow::output_port<1>(retire_), limiter_.decrementer());
}

Admission::Entry Pipeline::entry() {
  return {&shared_.scheduler, &queue_, [this, gateway = &admit_.gateway()](Slot* slot) {
            if (slot != nullptr) gateway->try_put(lined_up(slot));
            gateway->release_wait();
          }};
}

// A ticket is a null slot. They are all alike, so one that the limiter refuses is no loss. An
// input_node would make each in a task of its own, which idle threads would queue up to steal.
void Pipeline::offer_tickets() {
  while (!shared_.scheduler.exhausted() && limiter_.try_put(nullptr)) continue;
}

void Pipeline::admit() {
  admit_.gateway().reserve_wait();
  Slot* slot = shared_.admission.request(queue_);
  if (slot == nullptr) return;
  flow::output_port<0>(admit_).try_put(lined_up(slot));
  admit_.gateway().release_wait();
}

Slot* Pipeline::lined_up(Slot* slot) {
  if (line_) line_->push(slot);
  return slot;
}

// If the next chunk can start at once, it inherits this one's place within the limit.
void Pipeline::retire(Slot& slot, Retire::output_ports_type& ports) {
  auto& [next_chunk, free_place] = ports;
  if (Slot* next = shared_.admission.retire(shared_.scheduler, queue_, slot)) {
    next_chunk.try_put(lined_up(next));
  } else {
    free_place.try_put(1);
    offer_tickets();
  }
}

}  // namespace flowrun
