#include "runtime/engine/admission.hpp"

#include <limits>

#include "runtime/base/workers.hpp"
#include "runtime/engine/meters.hpp"

namespace flowrun {

void Admission::begin_pass(std::vector<Entry> entries, std::function<bool()> may_abandon) {
  const Lock lock{mutex_};
  entries_ = std::move(entries);
  may_abandon_ = std::move(may_abandon);
}

Slot* Admission::request(const ChunkScheduler::DeviceQueue& queue) {
  Lock lock{mutex_};
  return settle(lock, &queue, true);
}

Slot* Admission::retire(ChunkScheduler& scheduler, ChunkScheduler::DeviceQueue& queue, Slot& slot) {
  Lock lock{mutex_};
  scheduler.retire(queue, slot);
  return settle(lock, &queue, false);
}

void Admission::review() {
  Lock lock{mutex_};
  settle(lock, nullptr, false);
}

bool Admission::hurry() {
  inspect([&] { latency_ = -1; });
  review();
  const Lock lock{mutex_};
  return std::ranges::any_of(entries_, [](const Entry& one) { return one.scheduler->is_busy(); });
}

void Admission::inspect(const std::function<void()>& look) {
  const Lock lock{mutex_};
  look();
}

bool Admission::during_pass(const std::function<void()>& look) {
  const Lock lock{mutex_};
  if (entries_.empty() || failure_.stopping()) return false;
  look();
  return true;
}

// At first only the segments at the sources pause, which lets the rings behind them drain.
bool Admission::while_idle(const std::function<void()>& look, const std::stop_token& stop) {
  constexpr double kDrainingSeconds = 0.25;
  constexpr double kPollSeconds = 100e-6;
  bool looked = false;
  const double begin = now();
  do {
    const Lock lock{mutex_};
    held_depths_ = now() - begin < kDrainingSeconds ? 1 : std::numeric_limits<int>::max();
    if (entries_.empty() || failure_.stopping()) break;
    if (std::ranges::any_of(entries_,
                            [](const Entry& entry) { return entry.scheduler->is_busy(); }))
      continue;
    failure_.attempt([&] {
      look();
      looked = true;
    });
    break;
  } while (sleep_unless_stopped(kPollSeconds, stop));
  Lock lock{mutex_};
  held_depths_ = 0;
  settle(lock, nullptr, false);
  return looked;
}

Slot* Admission::settle(Lock& lock, const ChunkScheduler::DeviceQueue* asking, bool may_wait) {
  const auto own = std::ranges::find(entries_, asking, &Entry::queue);
  if (asking != nullptr) ++own->tickets;
  Answers answers;
  Slot* granted = nullptr;
  if (!entries_.empty()) failure_.attempt([&] { admit_waiting(answers, asking, granted); });
  if (asking != nullptr && granted == nullptr && !may_wait) --own->tickets;
  for (Entry& entry : entries_) {
    if (failure_.stopping()) entry.scheduler->abandon();
    for (; entry.scheduler->exhausted() && entry.tickets > 0; --entry.tickets)
      answers.emplace_back(entry.answer, nullptr);
  }
  lock.release();
  for (const auto& [answer, slot] : answers) answer(slot);
  return granted;
}

void Admission::admit_waiting(Answers& answers, const ChunkScheduler::DeviceQueue* asking,
                              Slot*& granted) {
  // Data may wait in each ring on its way, and the latency is for all of them together.
  const int rings = entries_.back().scheduler->segment().level.depth + 1;
  const double overdue = graph_.inflows.empty() || !alone_ ? 0 : now() - latency_ / rings;
  for (bool changed = true; changed;) {
    // Asked first: a pipe that flows now will call `review` later, whatever it does meanwhile.
    const bool flowing = std::ranges::any_of(graph_.inflows, [](const Inflow& inflow) {
      return !inflow.store->full() && !inflow.store->extent().final;
    });
    // So will a parked result that is being put.
    const bool putting = std::ranges::any_of(
        entries_, [](const Entry& entry) { return entry.scheduler->frontier.moving.load(); });
    graph_.lengths.measure(lengths_);
    changed = false;
    for (Entry& entry : entries_) {
      const bool paused = entry.scheduler->segment().level.depth < held_depths_;
      for (; entry.tickets > 0 && !paused; --entry.tickets) {
        // Unless a pipe is slow, the rest of a chunk is on its way.
        Slot* slot = entry.scheduler->admit(*entry.queue, lengths_, flowing ? overdue : 0);
        if (slot == nullptr) break;
        if (entry.queue == asking && granted == nullptr) {
          granted = slot;
        } else {
          answers.emplace_back(entry.answer, slot);
        }
      }
      changed |= entry.scheduler->close(lengths_);
    }
    if (changed || !alone_) abandon_if_done();
    if (changed || flowing || putting || held_depths_ > 0 || !is_stalled()) continue;
    changed = widen_a_store();
    if (!changed && alone_)
      throw Error{"the job's segments wait for each other; this is a bug in flowrun"};
  }
}

// Waiting for a slower rank is no stall, unless some rank waits for this one too.
bool Admission::is_stalled() const {
  bool waiting = false;
  for (const Entry& entry : entries_) {
    const bool ticket_is_coming = !entry.scheduler->exhausted() && entry.tickets == 0;
    if (entry.scheduler->is_busy() || entry.scheduler->is_halting() || ticket_is_coming)
      return false;
    waiting |= !entry.scheduler->exhausted();
  }
  const auto any_scheduler = [&](bool (ChunkScheduler::*holds)() const) {
    return std::ranges::any_of(entries_, holds, &Entry::scheduler);
  };
  return waiting && (!any_scheduler(&ChunkScheduler::awaits_others) ||
                     any_scheduler(&ChunkScheduler::is_awaited));
}

// The one furthest downstream, since room there lets those before it drain.
bool Admission::widen_a_store() const {
  for (size_t k = entries_.size(); k-- > 0;) {
    for (const Drain& drain : entries_[k].scheduler->segment().drains) {
      Store* store = graph_.outputs[drain.output].store.get();
      if (store == nullptr || !store->full()) continue;
      store->widen();
      return true;
    }
  }
  // Each pipe is full or over. Widening them together keeps any from running far ahead.
  bool widened = false;
  for (const Inflow& inflow : graph_.inflows) {
    if (!inflow.store->full()) continue;
    inflow.store->widen();
    widened = true;
  }
  return widened;
}

void Admission::abandon_if_done() {
  const auto still_wanted = [&](const Entry& entry) {
    return !entry.scheduler->closed() &&
           std::ranges::any_of(entry.scheduler->segment().drains, [&](const Drain& drain) {
             return graph_.outputs[drain.output].is_users();
           });
  };
  if (!may_abandon_ || std::ranges::any_of(entries_, still_wanted) || !may_abandon_()) return;
  for (const Entry& entry : entries_) entry.scheduler->abandon();
}

}  // namespace flowrun
