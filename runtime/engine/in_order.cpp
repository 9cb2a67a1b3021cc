#include "runtime/engine/in_order.hpp"

#include "runtime/base/text.hpp"
#include "runtime/engine/exchange.hpp"

namespace flowrun {
namespace {

// Enough for one device to be several times as fast as another, and little if a sink is slow.
int64_t parking_bytes(const Graph& graph, const Segment& segment) {
  constexpr int64_t kChunksPerSlot = 8;
  int64_t bytes = 0;
  for (const Drain& drain : segment.drains) {
    const Instance& from = segment.instances[drain.instance];
    if (graph.outputs[drain.output].sink->is_ordered())
      bytes += bytes_of(graph.values[from.value].dtype, from.capacity);
  }
  return std::max(16 * MiB, kChunksPerSlot * segment.gpus * segment.slots * bytes);
}

}  // namespace

InOrder::InOrder(Context& context, Admission& admission, ChunkScheduler& scheduler)
    : context_{context}, admission_{admission}, scheduler_{scheduler} {
  const Segment& segment = scheduler.segment();
  if (segment.gpus > 1 || !segment.twin.empty()) {
    parking_.emplace(std::make_shared<Budget>(parking_bytes(context.graph, segment),
                                              context.space.memory.get()));
  }
  if (std::ranges::any_of(segment.drains, [&](const Drain& drain) {
        return context.graph.outputs[drain.output].sink->roles().order == Sink::Order::own_thread;
      }))
    writer_.emplace(1);
}

void InOrder::prepare(Slot& slot) {
  OrderedResult& result = slot.ordered;
  if (scheduler_.is_dealt()) {
    result = context_.exchange->publish(std::move(result));
  } else if (parking_ && result.stamp.ticks.begin > scheduler_.frontier.tick) {
    const PackedResult packed{result};
    if (Memory memory = parking_->try_allocate(packed.bytes())) {
      packed.write(memory.get());
      result = PackedResult::read(std::move(memory), packed.bytes());
    }
  }
  preview(result);
}

void InOrder::preview(const OrderedResult& result) {
  const double begin = now();
  for (const OrderedResult::Part& part : result.parts) {
    Previewer* sink = context_.graph.outputs[part.output].sink->roles().previewer;
    if (sink != nullptr && part.data != nullptr) sink->preview(part.offset, part.bytes());
  }
  context_.meters.add_work(Stage::write, now() - begin);
}

void InOrder::add(OrderedResult result, std::function<void()> release) {
  // After a failure, the results before it may never come.
  const bool keeps_slot = !result.memory && !scheduler_.is_dealt();
  Waiting own{std::move(result), keeps_slot ? std::exchange(release, nullptr) : nullptr};
  tbb::spin_mutex::scoped_lock lock{mutex_};
  const int64_t first = own.result.stamp.ticks.begin;
  const bool is_next = first == scheduler_.frontier.tick && !scheduler_.frontier.moving;
  if (is_next) {
    scheduler_.frontier.moving = true;
  } else {
    waiting_.emplace(first, std::move(own));
  }
  lock.release();
  if (release) release();
  if (!is_next) return;
  // NOLINTBEGIN(bugprone-use-after-move): it wasn't moved if it is next
  if (!writer_) return drain(std::move(own));
  writer_->post([this, head = std::move(own)]() mutable { drain(std::move(head)); });
  // NOLINTEND(bugprone-use-after-move)
}

// The frontier moves before admission hears of a result's end, so that it sees the last one.
void InOrder::drain(Waiting first) {
  for (std::optional<Waiting> current = std::move(first); current;) {
    context_.failure.attempt([&] { put(current->result); });
    Waiting done = *std::exchange(current, std::nullopt);
    {
      const tbb::spin_mutex::scoped_lock lock{mutex_};
      scheduler_.frontier.tick = done.result.stamp.ticks.end;
      if (auto next = waiting_.extract(done.result.stamp.ticks.end))
        current = std::move(next.mapped());
      scheduler_.frontier.moving = current.has_value();
    }
    done.result = {};
    done.release ? done.release() : admission_.review();
  }
}

void InOrder::put(const OrderedResult& result) {
  for (const OrderedResult::Part& part : result.parts) {
    const Output& output = context_.graph.outputs[part.output];
    const double begin = now();
    if (part.delivery == Delivery::deposited) {
      output.store->append_deposited(part.offset, part.size);
    } else {
      output.put(part.offset, part.bytes());
    }
    context_.meters.add_span(Stage::write, begin, now());
    if (context_.trace != nullptr)
      context_.trace->add(Stage::write, result.stamp.row, result.stamp.sequence, begin, now());
  }
}

}  // namespace flowrun
