#include "runtime/engine/checkpointer.hpp"

#include "runtime/base/workers.hpp"

namespace flowrun {

void Checkpointer::archive(Archive& archive) {
  int64_t clipped = meters_.clipped;
  archive(clipped);
  meters_.clipped = clipped;
  for (const Output& output : graph_.outputs) output.sink->archive(archive);
  for (Gate& gate : gates_) gate.archive(archive);
}

void Checkpointer::restore(std::string state) {
  Archive saved{std::move(state)};
  archive(saved);
}

// The job waits only for the copy into memory. Drafts are synced while it runs on: what is written
// to them after the copy is simply written again by a run that resumes.
void Checkpointer::keep_saving(Admission& admission, Journal& journal,
                               std::optional<double> interval, const std::stop_token& stop) {
  constexpr double kUsualSeconds = 5;
  constexpr double kRunningPerPause = 100;
  for (double wait = interval.value_or(kUsualSeconds); sleep_unless_stopped(wait, stop);) {
    Archive state;
    double copying = 0;
    const auto copy = [&] {
      copying = -now();
      archive(state);
      copying += now();
    };
    if (!admission.while_idle(copy, stop)) continue;
    for (const Output& output : graph_.outputs) output.sink->persist();
    journal.save(std::move(state.bytes()));
    wait = interval.value_or(std::max(kUsualSeconds, kRunningPerPause * copying));
  }
}

}  // namespace flowrun
