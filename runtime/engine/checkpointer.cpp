#include "runtime/engine/checkpointer.hpp"

#include <numeric>

#include "runtime/base/workers.hpp"

namespace flowrun {
namespace {

// Only the first rank need see the checkpoint's file.
Archive relayed(Ranks& ranks, std::optional<Archive> own) {
  const auto move = [&ranks, own = std::move(own)](void* data, size_t size) mutable {
    for (size_t at = 0; at < size; at += MiB) {
      std::string piece(own ? std::min<size_t>(MiB, size - at) : 0, '\0');
      if (own) own->raw(piece.data(), piece.size());
      std::ranges::copy(ranks.gather_bytes(piece)[0], static_cast<char*>(data) + at);
    }
  };
  return {move, true};
}

}  // namespace

void Checkpointer::archive(Archive& archive, int64_t& clipped) {
  archive(clipped);
  for (const Output& output : context_.graph.outputs) output.sink->archive(archive);
  for (ChunkScheduler& scheduler : schedulers_) scheduler.archive(archive);
}

bool Checkpointer::restore(std::optional<Archive> state) {
  if (ranks_ != nullptr && ranks_->gather(state ? 1 : 0)[0] == 1)
    state = relayed(*ranks_, std::move(state));
  if (!state) return false;
  int64_t clipped = 0;
  archive(*state, clipped);
  if (is_first()) context_.meters.clipped = clipped;
  return true;
}

void Checkpointer::persist_drafts() const {
  for (size_t k = 0; k < context_.graph.outputs.size(); ++k) {
    FileWriter* file = context_.graph.outputs[k].sink->roles().file;
    if (file != nullptr && (is_first() || context_.deliveries[k] == Delivery::direct))
      file->persist();
  }
}

// A rank that is far behind keeps the others waiting only so long, and twice as long the next time.
bool Checkpointer::await_halt(const std::stop_token& stop) {
  constexpr double kPollSeconds = 100e-6;
  const double deadline = now() + patience_seconds_;
  bool has_halted = false;
  const auto look = [&] {
    has_halted = std::ranges::all_of(schedulers_, &ChunkScheduler::has_halted);
  };
  while (admission_.during_pass(look) && !has_halted && sleep_unless_stopped(kPollSeconds, stop)) {
    if (now() < deadline) continue;
    patience_seconds_ *= 2;
    return false;
  }
  return has_halted;
}

// Each segment halts at the furthest tick that any rank has reached. That rank had the data for it,
// so the others will get theirs too.
bool Checkpointer::while_all_halt(const std::function<void(int64_t)>& look,
                                  const std::stop_token& stop) {
  using Numbers = std::vector<int64_t>;
  const auto halt_at = [&](const auto& tick_of) {
    admission_.inspect([&] {
      for (size_t k = 0; k < schedulers_.size(); ++k) schedulers_[k].halt_at(tick_of(k));
    });
    admission_.review();
  };
  ranks_->gather_aside(0, stop);  // none halts while another sleeps
  const std::shared_ptr<void> going_on{
      nullptr, [&](void*) { halt_at([](size_t) { return std::nullopt; }); }};
  Numbers ends(schedulers_.size());
  halt_at([&](size_t k) { return ends[k] = schedulers_[k].own_end(); });
  for (const Numbers& others : ranks_->gather_aside(ends, stop))
    std::ranges::transform(ends, others, ends.begin(), std::ranges::max);
  halt_at([&](size_t k) { return ends[k]; });

  const bool has_halted = await_halt(stop);
  const Numbers clipped =
      ranks_->gather_aside(has_halted ? context_.meters.clipped.load() : int64_t{-1}, stop);
  if (std::ranges::min(clipped) < 0) return false;
  Numbers closed;
  const bool looked = admission_.during_pass([&] {
    if (is_first()) look(std::reduce(clipped.begin(), clipped.end()));
    for (const ChunkScheduler& scheduler : schedulers_) closed.push_back(scheduler.closed());
  });
  // One rank may have closed a segment of which another still has chunks.
  return std::ranges::count(ranks_->gather_aside(closed, stop), closed) == ranks_->size() && looked;
}

// The job waits only for the copy into a store. Drafts are synced while it runs on: what is written
// to them after the copy is simply written again by a run that resumes.
void Checkpointer::keep_saving(Journal& journal, const std::stop_token& stop) {
  constexpr double kUsualSeconds = 5;
  constexpr double kRunningPerPause = 100;
  const std::optional<double> interval = context_.settings.checkpoint;
  for (double wait = interval.value_or(kUsualSeconds); sleep_unless_stopped(wait, stop);) {
    Store state;
    state.place_in(context_.space);
    state.add_reader();  // so that it keeps everything
    Archive into{[&](void* data, size_t size) { state.append({static_cast<u8*>(data), size}); },
                 false};
    double copying = 0;
    const auto copy = [&](int64_t clipped) {
      copying = -now();
      archive(into, clipped);
      copying += now();
    };
    try {
      if (!(ranks_ != nullptr
                ? while_all_halt(copy, stop)
                : admission_.while_idle([&] { copy(context_.meters.clipped); }, stop)))
        continue;
      const std::scoped_lock lock{saving};
      persist_drafts();
      if (ranks_ != nullptr) ranks_->gather_aside(0, stop);
      if (is_first()) journal.save(state);
    } catch (const Cancelled&) {
      return;  // the run has ended
    }
    wait = interval.value_or(std::max(kUsualSeconds, kRunningPerPause * copying));
  }
}

}  // namespace flowrun
