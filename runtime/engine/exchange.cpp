#include "runtime/engine/exchange.hpp"

#include "runtime/base/text.hpp"
#include "runtime/io/shared_file.hpp"
#include "runtime/plan/layout.hpp"

namespace flowrun {
namespace {

constexpr int kSatisfied = -1;  // in place of a result's segment
constexpr int64_t kWorthDepositing = 64 * KiB;

}  // namespace

Exchange::Exchange(Ranks& ranks, Context& context, Admission& admission,
                   std::deque<ChunkScheduler>& schedulers, bool to_all)
    : ranks_{ranks},
      context_{context},
      admission_{admission},
      schedulers_{schedulers},
      to_all_{to_all} {
  const auto take = [this](int64_t bytes, const std::function<void(u8*)>& into) {
    context_.failure.attempt([&] { receive(bytes, into); });
  };
  ranks.listen({take, [this] { context_.failure.attempt([&] { send_overdue(); }); }});
}

// A segment that only moves bytes into stores isn't dealt: reading them is cheaper than being sent
// them. Otherwise a stripe is long enough to suit a parallel file system, and short enough that
// each rank has many.
Deal Exchange::deal(const Ranks& ranks, const Graph& graph, const Segment& segment) {
  constexpr double kStripeBytes = 8 * MiB;
  constexpr int64_t kStripesPerRank = 32;
  const auto fills_a_store = [&](const Drain& drain) {
    return graph.outputs[drain.output].store != nullptr;
  };
  const bool decodes = graph.values[segment.instances[0].value].tiles != nullptr;
  if (!segment.computes(graph) && !decodes && std::ranges::all_of(segment.drains, fills_a_store))
    return {};
  const BytesPerTick bytes = bytes_per_tick(graph, segment);
  const auto wanted = static_cast<int64_t>(kStripeBytes / std::max(bytes.widest, 1.0));
  const int64_t total =
      segment.ticks_to_cover(graph, [&](int length) { return graph.lengths.guess(length); });
  const int64_t chunks = std::min(wanted, total / (kStripesPerRank * ranks.size())) / segment.ticks;
  return {ranks.rank(), ranks.size(), std::max<int64_t>(chunks, 1) * segment.ticks};
}

void Exchange::open_sinks(const Stopping& stopping) {
  for (const ChunkScheduler& scheduler : schedulers_) {
    for (const Drain& drain : scheduler.segment().drains) {
      const Output& output = context_.graph.outputs[drain.output];
      if (scheduler.is_dealt()) context_.deliveries[drain.output] = open(output, stopping);
    }
  }
  ranks_.meet();  // all are listening
}

Delivery Exchange::open(const Output& output, const Stopping& stopping) {
  if (ranks_.is_first()) output.sink->open(stopping);
  Shareable* shareable = output.sink->roles().shareable;
  if (shareable != nullptr && shareable->share(ranks_)) return Delivery::direct;
  if (output.is_users()) return to_all_ ? Delivery::ordered : Delivery::to_first;
  File scratch = output.copies ? shared_scratch(ranks_, context_.space.scratch_folder) : File{};
  if (!scratch) return Delivery::ordered;
  output.store->share(std::move(scratch));
  return Delivery::deposited;
}

// A result is deposited where it would lie if no chunk before it had been cut short, so no rank has
// to wait for its offset.
OrderedResult Exchange::publish(OrderedResult result) {
  for (OrderedResult::Part& part : result.parts) {
    if (part.delivery != Delivery::deposited) continue;
    if (part.size < kWorthDepositing) {
      part.delivery = Delivery::ordered;
      continue;
    }
    context_.graph.outputs[part.output].store->deposit(part.offset, part.bytes());
    part.data = nullptr;
  }
  const Message message = pack(result);
  const int64_t stripe = schedulers_[result.stamp.segment].deal().stripe;
  if (message.bytes >= kWorthDepositing || result.stamp.ticks.size() == stripe) {
    send(message);
  } else {
    hold(PackedResult::read(message.memory, message.bytes), stripe);
  }
  return PackedResult::read(message.memory, message.bytes_for(ranks_.rank()));
}

Exchange::Message Exchange::pack(const OrderedResult& result) const {
  const PackedResult packed{result};
  Message message{context_.space.allocate(packed.bytes()), packed.bytes(), packed.common_bytes()};
  packed.write(message.memory.get());
  return message;
}

void Exchange::send(const Message& message) {
  for (int rank = 0; rank < ranks_.size(); ++rank) {
    if (rank != ranks_.rank()) ranks_.send(rank, message.memory, message.bytes_for(rank));
  }
}

// Every rank hears of every chunk, so the small results of a stripe travel as one.
void Exchange::hold(OrderedResult result, int64_t stripe) {
  const Range ticks = result.stamp.ticks;
  std::unique_lock lock{mutex_};
  const auto held = held_.try_emplace({result.stamp.segment, ticks.begin / stripe}).first;
  held->second.results.emplace(ticks.begin, std::move(result));
  if ((held->second.ticks += ticks.size()) < stripe) return;
  const auto whole = held_.extract(held);
  lock.unlock();
  send_joined(whole.mapped());
}

void Exchange::send_overdue() {
  constexpr double kLongestHold = 0.01;
  const std::scoped_lock lock{mutex_};
  std::erase_if(held_, [&](const auto& held) {
    const bool overdue = now() - held.second.since > kLongestHold;
    if (overdue) send_joined(held.second);
    return overdue;
  });
}

void Exchange::send_joined(const Held& held) {
  for (auto result = held.results.begin(); result != held.results.end();) {
    OrderedResult joined = result->second;
    for (++result; result != held.results.end() && result->first == joined.stamp.ticks.end;
         ++result) {
      std::ranges::copy(result->second.parts, std::back_inserter(joined.parts));
      joined.stamp.ticks.end = result->second.stamp.ticks.end;
    }
    send(pack(joined));
  }
}

void Exchange::receive(int64_t bytes, const std::function<void(u8*)>& into) {
  const Memory memory = context_.space.allocate(bytes);
  into(memory.get());
  OrderedResult result = PackedResult::read(memory, bytes);
  if (result.stamp.segment == kSatisfied) {
    ++others_satisfied_;
  } else {
    ChunkScheduler& scheduler = schedulers_.at(result.stamp.segment);
    admission_.inspect([&] { scheduler.receive(std::move(result)); });
  }
  admission_.review();
}

bool Exchange::all_satisfied() {
  if (!std::exchange(satisfied_, true)) send(pack({{.segment = kSatisfied}}));
  return others_satisfied_ == ranks_.size() - 1;
}

}  // namespace flowrun
