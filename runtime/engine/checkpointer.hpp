#pragma once

#include <deque>
#include <stop_token>

#include "runtime/engine/admission.hpp"
#include "runtime/engine/journal.hpp"
#include "runtime/engine/meters.hpp"

namespace flowrun {

// Saves and restores everything that a run carries from one chunk to the next: how far each segment
// has come, what stores still hold, and the state of folds and sinks.
class Checkpointer {
 public:
  Checkpointer(const Graph& graph, std::deque<ChunkScheduler>& schedulers, Meters& meters,
               StoreSpace space)
      : graph_{graph}, schedulers_{schedulers}, meters_{meters}, space_{std::move(space)} {}

  // Restoring comes before the sinks are opened.
  void archive(Archive& archive);

  // Makes checkpoints until asked to stop. With no `interval`, every few seconds, or less often if
  // that would hold the job up.
  void keep_saving(Admission& admission, Journal& journal, std::optional<double> interval,
                   const std::stop_token& stop);

  std::mutex saving;  // held while drafts may have names that no checkpoint records

 private:
  const Graph& graph_;
  std::deque<ChunkScheduler>& schedulers_;
  Meters& meters_;
  StoreSpace space_;
};

}  // namespace flowrun
