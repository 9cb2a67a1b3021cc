// The flow graph of one segment:
//
//   limiter → admit → read → upload → (stage pieces) → compute → write → in order → retire
//      ↑______________________________________________________________________________|
//
// A stage that ends on the thread that began it calls the next stage itself, so a CPU chunk stays
// in one core's cache. One that ends on a disk or a GPU re-enters through its node's gateway.
#include "runtime/engine/pass.hpp"

#include <tbb/flow_graph.h>

#include <list>

#include "runtime/engine/baton.hpp"
#include "runtime/engine/chunk_work.hpp"

namespace flowrun {
namespace {

namespace flow = tbb::flow;

class Pipeline {
 public:
  Pipeline(flow::graph& graph, Context& context, Admission& admission, Gate& gate, ChunkWork& work)
      : context_{context},
        admission_{admission},
        gate_{gate},
        work_{work},
        limiter_{graph, static_cast<size_t>(gate.segment().slots)},
        admit_{graph, flow::unlimited, [this](Slot*, auto&) { admit(); }},
        read_{graph, flow::unlimited, [this](Slot* slot, auto&) { read(*slot); }},
        upload_{graph, flow::unlimited, [this](Slot* slot) { upload(*slot); }},
        stage_{graph, flow::unlimited, [this](const ChunkWork::Piece& piece) { stage(piece); }},
        turns_{graph, &sequence_of},
        compute_{graph, flow::serial, [this](Slot* slot, auto&) { compute_elsewhere(*slot); }},
        with_baton_{graph, flow::unlimited, [this](Slot* slot) { compute_round(*slot); }},
        write_{graph, flow::unlimited, [this](Slot* slot, auto&) { write(*slot); }},
        sequencer_{graph, &sequence_of},
        write_in_order_{graph, flow::serial, [this](Slot* slot, auto&) { write_in_order(*slot); }},
        retire_{graph, flow::unlimited, [this](Slot* slot) { retire(*slot); }} {
    flow::make_edge(limiter_, admit_);
    flow::make_edge(admit_, read_);
    flow::make_edge(read_, upload_);
    flow::make_edge(turns_, compute_);
    flow::make_edge(compute_, write_);
    if (work_.has_ordered_sinks()) {
      flow::make_edge(write_, sequencer_);
      flow::make_edge(sequencer_, write_in_order_);
      flow::make_edge(write_in_order_, retire_);
    } else {
      flow::make_edge(write_, retire_);
    }
    if (work_.has_blocking_sinks()) writer_.emplace(1);
    if (calls() != Calls::pure)
      callers_.emplace(calls() == Calls::in_turn ? 1 : gate.segment().slots);
    gate.start(work_.slots());
  }

  Admission::Entry entry() {
    return {&gate_, [gateway = &admit_.gateway()](Slot* slot) {
              if (slot != nullptr) gateway->try_put(slot);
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
    Slot* slot = admission_.request(gate_);
    if (slot == nullptr) return;
    admit_.gateway().release_wait();
    read(*slot);
  }

  void read(Slot& slot) {
    if (ends_here(read_, slot, [&](const ChunkWork::Later& later) { work_.read(slot, later); }))
      upload(slot);
  }

  void upload(Slot& slot) {
    std::vector<ChunkWork::Piece> pieces;
    context_.failure.attempt([&] { pieces = work_.upload(slot); });
    if (pieces.empty()) return compute(slot);
    slot.pending = static_cast<int>(pieces.size());
    for (const ChunkWork::Piece& piece : pieces) stage_.try_put(piece);
  }

  void stage(const ChunkWork::Piece& piece) {
    context_.failure.attempt([&] { work_.stage(piece); });
    if (piece.slot->arrive()) compute(*piece.slot);
  }

  void launch(Slot& slot, const ChunkWork::Later& later) {
    work_.compute(slot);
    if (calls() == Calls::in_turn) work_.await_kernels(slot);
    if (slot.lane) context_.completion->watch(*slot.marks[Slot::downloaded], later());
  }

  void compute(Slot& slot) {
    if (calls() == Calls::in_turn) {
      turns_.try_put(&slot);
    } else if (calls() == Calls::blocking) {
      compute_elsewhere(slot);
    } else if (!uses_baton(slot) || baton_.try_take(slot)) {
      compute_round(slot);
    }
  }

  bool uses_baton(const Slot& slot) const {
    return slot.lane && gate_.segment().bulky > 0 && !gate_.segment().mapped;
  }

  void compute_round(Slot& slot) {
    bool launched = false;
    const bool more = work_.has_more_rounds(slot);
    const bool ended = ends_here(compute_, slot, [&](const ChunkWork::Later& later) {
      work_.compute(slot);
      launched = true;
      if (uses_baton(slot)) pass_baton_after(*slot.marks[Slot::computed], more);
      if (slot.lane && !more) context_.completion->watch(*slot.marks[Slot::downloaded], later());
    });
    if (!launched && uses_baton(slot)) pass_baton(false);
    if (launched && more) {
      work_.next_round(slot);
      read_.try_put(&slot);
    } else if (ended) {
      write(slot);
    }
  }

  void pass_baton(bool has_more_rounds) {
    if (Slot* next = baton_.release(has_more_rounds)) with_baton_.try_put(next);
  }

  void pass_baton_after(Event& computed, bool has_more_rounds) {
    compute_.gateway().reserve_wait();
    context_.completion->watch(computed, [this, has_more_rounds](const std::exception_ptr& error) {
      if (error) context_.failure.set(error);
      pass_baton(has_more_rounds);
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
    if (!ends_here(write_, slot, [&](const ChunkWork::Later& later) { work_.write(slot, later); }))
      return;
    work_.has_ordered_sinks() ? static_cast<void>(sequencer_.try_put(&slot)) : retire(slot);
  }

  void write_in_order(Slot& slot) {
    const auto put = [this, &slot] {
      context_.failure.attempt([&] { work_.write_in_order(slot); });
    };
    if (!writer_) {
      put();
      return retire(slot);
    }
    slot.pending = 0;
    writer_->post([put, done = part_of(write_in_order_, slot)] {
      put();
      done(nullptr);
    });
  }

  // If the next chunk can start at once, it inherits this one's place within the limit.
  void retire(Slot& slot) {
    if (Slot* next = admission_.retire(gate_, slot)) return static_cast<void>(read_.try_put(next));
    limiter_.decrementer().try_put(1);
    offer_tickets();
  }

  Context& context_;
  Admission& admission_;
  Gate& gate_;
  ChunkWork& work_;
  flow::limiter_node<Slot*, int> limiter_;
  AsyncNode admit_;
  AsyncNode read_;
  flow::function_node<Slot*> upload_;
  flow::function_node<ChunkWork::Piece> stage_;
  flow::sequencer_node<Slot*> turns_;
  AsyncNode compute_;
  Baton baton_;
  flow::function_node<Slot*> with_baton_;
  AsyncNode write_;
  flow::sequencer_node<Slot*> sequencer_;
  AsyncNode write_in_order_;
  flow::function_node<Slot*> retire_;
  std::optional<BlockingWorkers> writer_;
  std::optional<BlockingWorkers> callers_;
};

}  // namespace

double run_pass(Context& context, Admission& admission, std::span<Gate* const> gates, bool last,
                const std::function<void()>& ready) {
  // All that may throw comes first, since nodes mustn't be destroyed before their graph is idle.
  std::list<ChunkWork> works;
  int row = 0;
  for (const Gate* gate : gates) {
    works.emplace_back(context, gate->segment(), row);
    row += gate->segment().slots;
  }
  flow::graph graph;
  std::list<Pipeline> pipelines;
  std::vector<Admission::Entry> entries;
  for (ChunkWork& work : works) {
    Gate& gate = *gates[entries.size()];
    entries.push_back(pipelines.emplace_back(graph, context, admission, gate, work).entry());
  }
  ready();
  const double begin = now();
  admission.begin_pass(std::move(entries), last);
  for (Pipeline& pipeline : pipelines) pipeline.offer_tickets();
  graph.wait_for_all();
  const double seconds = now() - begin;
  admission.begin_pass({}, false);
  context.failure.rethrow();
  // A flow graph that loses a message still returns normally.
  for (const Gate* gate : gates) {
    if (!gate->exhausted() || gate->in_flight() > 0)
      throw Error{"chunks were lost; this is a bug in flowrun"};
  }
  return seconds;
}

}  // namespace flowrun
