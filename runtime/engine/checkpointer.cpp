#include "runtime/engine/checkpointer.hpp"

#include "runtime/base/workers.hpp"

namespace flowrun {

void Checkpointer::archive(Archive& archive) {
  int64_t clipped = meters_.clipped;
  archive(clipped);
  meters_.clipped = clipped;
  for (const Output& output : graph_.outputs) output.sink->archive(archive);
  for (ChunkScheduler& scheduler : schedulers_) scheduler.archive(archive);
}

// The job waits only for the copy into a store. Drafts are synced while it runs on: what is written
// to them after the copy is simply written again by a run that resumes.
void Checkpointer::keep_saving(Admission& admission, Journal& journal,
                               std::optional<double> interval, const std::stop_token& stop) {
  constexpr double kUsualSeconds = 5;
  constexpr double kRunningPerPause = 100;
  for (double wait = interval.value_or(kUsualSeconds); sleep_unless_stopped(wait, stop);) {
    Store state;
    state.place_in(space_);
    state.add_reader();  // so that it keeps everything
    Archive into{[&](void* data, size_t size) { state.append({static_cast<u8*>(data), size}); },
                 false};
    double copying = 0;
    const auto copy = [&] {
      copying = -now();
      archive(into);
      copying += now();
    };
    if (!admission.while_idle(copy, stop)) continue;
    const std::scoped_lock lock{saving};
    for (const Output& output : graph_.outputs) {
      if (FileWriter* file = output.sink->roles().file) file->persist();
    }
    journal.save(state);
    wait = interval.value_or(std::max(kUsualSeconds, kRunningPerPause * copying));
  }
}

}  // namespace flowrun
