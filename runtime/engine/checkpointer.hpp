#pragma once

#include <deque>
#include <stop_token>

#include "runtime/cluster/ranks.hpp"
#include "runtime/engine/admission.hpp"
#include "runtime/engine/context.hpp"
#include "runtime/engine/journal.hpp"

namespace flowrun {

// Saves and restores everything that a run carries from one chunk to the next: how far each segment
// has come, what stores still hold, and the state of folds and sinks. Ranks all halt at the same
// ticks and the first saves its own state, so any number of them can resume from that.
class Checkpointer {
 public:
  Checkpointer(Context& context, Admission& admission, std::deque<ChunkScheduler>& schedulers,
               Ranks* ranks)
      : context_{context}, admission_{admission}, schedulers_{schedulers}, ranks_{ranks} {}

  // Comes before the sinks are opened, and returns whether the first rank had a state.
  bool restore(std::optional<Archive> state);

  // Makes checkpoints until asked to stop: as often as the settings say, or else every few seconds,
  // or less often if that would hold the job up.
  void keep_saving(Journal& journal, const std::stop_token& stop);

  // Syncs what this rank has written to the drafts.
  void persist_drafts() const;

  std::mutex saving;  // held while drafts may have names that no checkpoint records

 private:
  bool is_first() const { return ranks_ == nullptr || ranks_->is_first(); }
  void archive(Archive& archive, int64_t& clipped);
  bool await_halt(const std::stop_token& stop);
  bool while_all_halt(const std::function<void(int64_t clipped)>& look,
                      const std::stop_token& stop);

  Context& context_;
  Admission& admission_;
  std::deque<ChunkScheduler>& schedulers_;
  Ranks* ranks_;
  double patience_seconds_ = 5;
};

}  // namespace flowrun
