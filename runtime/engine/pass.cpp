// The flow graph of one segment on one device:
//
//   limiter → admit → read → upload → (stage pieces) → compute → write → in order → retire
//      ↑______________________________________________________________________________|
//
// A stage that ends on the thread that began it calls the next stage itself, so a CPU chunk stays
// in one core's cache. One that ends on a disk or a GPU re-enters through its node's gateway.
#include "runtime/engine/pass.hpp"

#include <tbb/concurrent_queue.h>
#include <tbb/flow_graph.h>

#include <list>

#include "runtime/engine/baton.hpp"
#include "runtime/engine/chunk_work.hpp"
#include "runtime/engine/exchange.hpp"
#include "runtime/engine/in_order.hpp"

namespace flowrun {
namespace {

namespace flow = tbb::flow;

// What the devices of one segment share.
struct Shared {
  flow::graph& graph;
  Context& context;
  Admission& admission;
  Gate& gate;
  InOrder& in_order;
};

class Pipeline {
 public:
  // With no `work`, its slots take the turns of other ranks, which go straight to their order.
  Pipeline(const Shared& shared, ChunkWork* work, std::span<Slot> slots)
      : graph_{shared.graph},
        context_{shared.context},
        admission_{shared.admission},
        gate_{shared.gate},
        in_order_{shared.in_order},
        work_{work},
        gpu_{work != nullptr ? work->gpu() : nullptr},
        taker_{gate_.add_taker(work != nullptr ? &work->layout() : nullptr, slots)},
        limiter_{graph_, slots.size()},
        admit_{graph_, flow::unlimited, [this](Slot*, auto&) { admit(); }, priority()},
        start_{graph_, flow::unlimited, [this](Slot* slot) { start(slot); }, priority()},
        read_{graph_, flow::unlimited, [this](Slot* slot, auto&) { read(*slot); }, priority()},
        upload_{graph_, flow::unlimited, [this](Slot* slot) { feed([=, this] { upload(*slot); }); },
                priority()},
        stage_{graph_, flow::unlimited, [this](const ChunkWork::Piece& piece) { stage(piece); },
               priority()},
        calls_in_turn_{graph_, &sequence_of},
        compute_{graph_, flow::serial, [this](Slot* slot, auto&) { compute_elsewhere(*slot); }},
        rounds_{graph_, flow::unlimited,
                [this](Slot* slot) { feed([=, this] { compute_round(*slot); }); }},
        write_{graph_, flow::unlimited, [this](Slot* slot, auto&) { write(*slot); }, priority()},
        order_{graph_, flow::unlimited, [this](Slot* slot, auto&) { order(*slot); }, priority()},
        retire_{graph_, flow::unlimited, [this](Slot* slot) { retire(*slot); }, priority()} {
    flow::make_edge(limiter_, admit_);
    flow::make_edge(admit_, start_);
    flow::make_edge(read_, upload_);
    flow::make_edge(calls_in_turn_, compute_);
    flow::make_edge(compute_, write_);
    flow::make_edge(write_, order_);
    flow::make_edge(order_, retire_);
    if (in_order_.parks()) line_.emplace();
    if (work != nullptr && calls() != Calls::pure)
      callers_.emplace(calls() == Calls::in_turn ? 1 : work->layout().slots);
  }

  Admission::Entry entry() {
    return {&gate_, &taker_, [this, gateway = &admit_.gateway()](Slot* slot) {
              if (slot != nullptr) gateway->try_put(lined_up(slot));
              gateway->release_wait();
            }};
  }

  // Tickets are all alike, so one that the limiter refuses is no loss. An input_node would make
  // each in a task of its own, and idle threads would wait their turn to steal it.
  void offer_tickets() {
    while (!gate_.exhausted() && limiter_.try_put(nullptr)) continue;
  }

 private:
  // Not lightweight, which would run a body on the disk's or the GPU's completion thread.
  using AsyncNode = flow::async_node<Slot*, Slot*, flow::queueing>;

  static size_t sequence_of(Slot* slot) { return static_cast<size_t>(slot->sequence); }
  Calls calls() const { return gate_.segment().calls; }

  // A worker goes from one CPU chunk to the next, and would never look for a GPU's or a rank's.
  flow::node_priority_t priority() const {
    const bool beside_cpu = gpu_ != nullptr && !gate_.segment().twin.empty();
    return beside_cpu || work_ == nullptr ? 1 : flow::no_priority;
  }

  bool has_feeders() const { return gpu_ != nullptr && gpu_->feeders; }

  template <class Work>
  void feed(Work work) {
    if (!has_feeders()) return work();
    graph_.reserve_wait();
    gpu_->feeders->post([work, &graph = graph_] {
      work();
      graph.release_wait();
    });
  }

  // The Done for one part of `node`'s stage.
  Done part_of(AsyncNode& node, Slot& slot) {
    ++slot.pending;
    node.gateway().reserve_wait();
    return [this, &node, &slot](const std::exception_ptr& error) {
      if (error) context_.failure.set(error);
      if (slot.arrive()) node.gateway().try_put(&slot);
      node.gateway().release_wait();
    };
  }

  // Runs a stage, and says whether all of it has already ended.
  template <class Work>
  bool ends_here(AsyncNode& node, Slot& slot, Work work) {
    slot.pending = 1;
    const auto later = [&] { return part_of(node, slot); };
    context_.failure.attempt([&] { work(std::ref(later)); });
    return slot.arrive();
  }

  void admit() {
    admit_.gateway().reserve_wait();
    Slot* slot = admission_.request(taker_);
    if (slot == nullptr) return;
    admit_.gateway().release_wait();
    start(lined_up(slot));
  }

  // A worker runs its newest task first. Where turns are parked, nothing would stop it from running
  // ahead of an old chunk for which all others wait, so each task takes the oldest.
  Slot* lined_up(Slot* slot) {
    if (line_) line_->push(slot);
    return slot;
  }

  void start(Slot* slot) {
    if (line_) line_->try_pop(slot);
    read(*slot);
  }

  void read(Slot& slot) {
    if (work_ == nullptr) {
      context_.failure.attempt([&] { in_order_.preview(slot.turn); });
      return order(slot);
    }
    feed([this, &slot] {
      if (ends_here(read_, slot, [&](const ChunkWork::Later& later) { work_->read(slot, later); }))
        upload(slot);
    });
  }

  void upload(Slot& slot) {
    std::vector<ChunkWork::Piece> pieces;
    context_.failure.attempt([&] { pieces = work_->upload(slot); });
    if (pieces.empty()) return compute(slot);
    slot.pending = static_cast<int>(pieces.size());
    for (const ChunkWork::Piece& piece : pieces)
      has_feeders() ? feed([=, this] { stage(piece); }) : static_cast<void>(stage_.try_put(piece));
  }

  void stage(const ChunkWork::Piece& piece) {
    context_.failure.attempt([&] { work_->stage(piece); });
    if (piece.slot->arrive()) compute(*piece.slot);
  }

  void launch(Slot& slot, const ChunkWork::Later& later) {
    work_->compute(slot);
    if (calls() == Calls::in_turn) work_->await_kernels(slot);
    if (slot.lane) gpu_->completion->watch(*slot.marks[Slot::downloaded], later());
  }

  void compute(Slot& slot) {
    if (calls() == Calls::in_turn) {
      calls_in_turn_.try_put(&slot);
    } else if (calls() == Calls::blocking) {
      compute_elsewhere(slot);
    } else if (!is_staggered(slot) ||
               (slot.round == 0 ? baton_.try_take(slot) : --slot.awaited == 0)) {
      compute_round(slot);
    }
  }

  bool is_staggered(const Slot& slot) const {
    return slot.lane && gate_.segment().bulky > 0 && !gate_.segment().mapped;
  }

  // The baton moves on after half of a chunk's rounds. From then on, each chunk's kernels fill the
  // gaps between the other's.
  void compute_round(Slot& slot) {
    const int64_t halfway = is_staggered(slot) ? (gate_.segment().rounds - 1) / 2 - slot.round : -1;
    const bool more = work_->has_more_rounds(slot);
    bool launched = false;
    const bool ended = ends_here(compute_, slot, [&](const ChunkWork::Later& later) {
      work_->compute(slot);
      launched = true;
      if (!slot.lane) return;
      if (halfway == 0) after(*slot.marks[Slot::computed], [this] { return baton_.release(); });
      if (!more) return gpu_->completion->watch(*slot.marks[Slot::downloaded], later());
      slot.awaited = 2;
      after(*slot.marks[Slot::downloaded],
            [&slot] { return --slot.awaited == 0 ? &slot : nullptr; });
    });
    if (!launched && halfway >= 0) start_round(baton_.release());
    if (launched && more) {
      work_->next_round(slot);
      read_.try_put(&slot);
    } else if (ended) {
      write(slot);
    }
  }

  void start_round(Slot* slot) {
    if (slot != nullptr) rounds_.try_put(slot);
  }

  // `freed` gives the slot that the event lets go on, if any.
  void after(Event& event, std::function<Slot*()> freed) {
    compute_.gateway().reserve_wait();
    gpu_->completion->watch(event,
                            [this, freed = std::move(freed)](const std::exception_ptr& error) {
                              if (error) context_.failure.set(error);
                              start_round(freed());
                              compute_.gateway().release_wait();
                            });
  }

  void compute_elsewhere(Slot& slot) {
    slot.pending = 0;
    callers_->post([this, &slot, done = part_of(compute_, slot)] {
      context_.failure.attempt([&] { launch(slot, [&] { return part_of(compute_, slot); }); });
      done(nullptr);
    });
  }

  void write(Slot& slot) {
    const auto write_all = [&](const ChunkWork::Later& later) {
      work_->write(slot, later);
      if (gate_.has_turns()) in_order_.prepare(slot);
      work_->release_workspace(slot);
    };
    if (ends_here(write_, slot, write_all)) order(slot);
  }

  void order(Slot& slot) {
    if (!gate_.has_turns()) return retire(slot);
    if (!in_order_.has_own_thread())
      return in_order_.add(std::move(slot.turn), [this, &slot] { retire(slot); });
    slot.pending = 0;
    in_order_.add(std::move(slot.turn), [done = part_of(order_, slot)] { done(nullptr); });
  }

  // If the next chunk can start at once, it inherits this one's place within the limit.
  void retire(Slot& slot) {
    if (Slot* next = admission_.retire(gate_, taker_, slot))
      return static_cast<void>(start_.try_put(lined_up(next)));
    limiter_.decrementer().try_put(1);
    offer_tickets();
  }

  flow::graph& graph_;
  Context& context_;
  Admission& admission_;
  Gate& gate_;
  InOrder& in_order_;
  ChunkWork* work_;
  Gpu* gpu_;
  Gate::Taker& taker_;
  flow::limiter_node<Slot*, int> limiter_;
  AsyncNode admit_;
  std::optional<tbb::concurrent_queue<Slot*>> line_;
  flow::function_node<Slot*> start_;
  AsyncNode read_;
  flow::function_node<Slot*> upload_;
  flow::function_node<ChunkWork::Piece> stage_;
  flow::sequencer_node<Slot*> calls_in_turn_;
  AsyncNode compute_;
  Baton baton_;
  flow::function_node<Slot*> rounds_;
  AsyncNode write_;
  AsyncNode order_;
  flow::function_node<Slot*> retire_;
  std::optional<BlockingWorkers> callers_;
};

// One for each device that the segment runs on: its GPUs, and then the CPU.
std::list<ChunkWork> works_for(Context& context, const Segment& segment, int& row) {
  std::list<ChunkWork> works;
  const auto add = [&](const Segment& layout, Gpu* gpu) {
    works.emplace_back(context, layout, gpu, std::exchange(row, row + layout.slots));
  };
  for (int k = 0; k < segment.gpus; ++k)
    add(segment, segment.place == Place::cuda ? &context.gpus[k] : nullptr);
  for (const Segment& twin : segment.twin) add(twin, nullptr);
  return works;
}

}  // namespace

double run_pass(Context& context, Admission& admission, std::span<Gate* const> gates, bool last,
                const std::function<void()>& ready) {
  // All that may throw comes first, since nodes mustn't be destroyed before their graph is idle.
  std::vector<std::list<ChunkWork>> works;
  int row = 0;
  for (Gpu& gpu : context.gpus) gpu.taken_bytes = 0;
  for (const Gate* gate : gates) works.push_back(works_for(context, gate->segment(), row));
  std::list<std::vector<Slot>> guests;
  flow::graph graph;
  std::list<Pipeline> pipelines;
  std::list<InOrder> orders;
  for (size_t k = 0; k < gates.size(); ++k) {
    Gate& gate = *gates[k];
    const Shared shared{graph, context, admission, gate,
                        orders.emplace_back(context, admission, gate)};
    for (ChunkWork& work : works[k]) pipelines.emplace_back(shared, &work, work.slots());
    if (!gate.is_dealt() || !gate.has_turns()) continue;
    const int threads = tbb::this_task_arena::max_concurrency();
    pipelines.emplace_back(shared, nullptr, guests.emplace_back(threads));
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
  orders.clear();  // a sink's own thread may still be closing its gate
  admission.begin_pass({}, nullptr);
  context.failure.rethrow();
  // A flow graph that loses a message still returns normally.
  for (const Gate* gate : gates) {
    if (!gate->exhausted() || gate->is_busy())
      throw Error{"chunks were lost; this is a bug in flowrun"};
  }
  return seconds;
}

}  // namespace flowrun
