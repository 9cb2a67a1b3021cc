#include "runtime/engine/each.hpp"

#include <tbb/task_arena.h>

#include "runtime/base/arena.hpp"
#include "runtime/cluster/ranks.hpp"
#include "runtime/engine/claims.hpp"
#include "runtime/engine/finished.hpp"
#include "runtime/engine/journal.hpp"

namespace flowrun {
namespace {

void report_failures(const Jobs& jobs, std::span<const std::exception_ptr> errors) {
  std::string list;
  size_t count = 0;
  std::set<std::string> messages;
  bool all_bad_input = true;
  for (size_t k = 0; k < jobs.size(); ++k) {
    try {
      if (errors[k]) std::rethrow_exception(errors[k]);
    } catch (const std::exception& error) {
      ++count;
      messages.insert(error.what());
      list += fmt::format("\n  {}: {}", jobs.match(k), error.what());
      all_bad_input &= dynamic_cast<const InputError*>(&error) != nullptr;
    }
  }
  if (count == 0) return;
  if (count == jobs.size() && messages.size() == 1) std::rethrow_exception(errors[0]);
  list = fmt::format("{} of {} files failed{}:{}", count, jobs.size(),
                     count < jobs.size() ? ", and the rest are done" : "", list);
  if (all_bad_input) throw InputError{list};
  throw Error{list};
}

class Batch {
 public:
  Batch(const Jobs& jobs, const Registry& registry, const std::string& identity,
        const RunOptions& options, const RunJob& run)
      : jobs_{jobs},
        identity_{identity},
        options_{options},
        run_{run},
        claims_{jobs, registry},
        errors_(jobs.size()) {}

  Outcome run() {
    try {
      in_arena(jobs_.front().settings.threads, [this] { run_all(); });
    } catch (...) {
      sync_folders(claims_.outputs());
      throw;
    }
    sync_folders(claims_.outputs());
    report_failures(jobs_, errors_);
    return total_;
  }

 private:
  void run_all() {
    // The first run goes alone. It compiles the kernels, and shows what the others will need.
    const bool one_by_one = jobs_.front().settings.synchronous || options_.trace != nullptr;
    size_t next = 0;
    while (next < jobs_.size() && (total_.report.passes == 0 || total_.has_effects || one_by_one))
      run_alone(next++);

    // A small file mostly waits for the disk, and a large one keeps the machine busy by itself.
    constexpr uintmax_t kTiny = MiB;
    constexpr uintmax_t kLarge = 32 * MiB;
    std::vector<size_t> tiny;
    std::vector<size_t> small;
    std::vector<size_t> large;
    for (size_t k = next; k < jobs_.size(); ++k) {
      std::error_code absent;
      const uintmax_t size = std::filesystem::file_size(jobs_.match(k), absent);
      (size < kTiny ? tiny : size < kLarge ? small : large).push_back(k);
    }
    const int lanes = std::clamp(4 * tbb::this_task_arena::max_concurrency(), 16, 64);
    run_together(tiny, lanes, true);
    run_together(small, lanes);
    run_together(large, 4);

    // One that failed may only have lacked the memory or the descriptors that the others held.
    for (size_t k = next; k < jobs_.size(); ++k) {
      if (errors_[k]) run_alone(k);
    }
  }

  bool cancelled() const { return options_.cancel != nullptr && *options_.cancel; }

  void attempt(size_t k, JobSpec job, Outcome& total, bool is_brief = false) {
    job.settings.threads.reset();  // it is in the batch's arena
    RunOptions own = options_;
    if (is_brief) own.give_up = nullptr;
    if (own.progress) own.progress = [this](const Progress& part) { show(part.bytes); };
    std::optional<FinishedMark> mark;
    bool skipped = false;
    const auto is_wanted = [&](const LoweringState& files) {
      claims_.add_outputs(k, files.written_paths);
      if (options_.resumes) mark.emplace(files, identity_);
      skipped = mark && !options_.restart && mark->is_set();
      return !skipped;
    };
    const bool is_retry = std::exchange(errors_[k], nullptr) != nullptr;
    try {
      Outcome outcome = run_(job, own, is_wanted);
      if (mark && !skipped) mark->set();
      outcome.report.skipped = skipped ? 1 : 0;
      bytes_ += std::max(outcome.report.bytes_read, outcome.report.bytes_written);
      add(total, outcome, false);
    } catch (...) {
      errors_[k] = std::current_exception();
    }
    done_ += is_retry ? 0 : 1;
    if (options_.progress) show(0);
  }

  void run_alone(size_t k) {
    if (cancelled()) throw Cancelled{};
    attempt(k, jobs_[k], total_);
    try {
      if (errors_[k]) std::rethrow_exception(errors_[k]);
    } catch (const Cancelled&) {
      throw;
    } catch (const DeviceError&) {
      throw;  // a fault breaks the GPU for all that follow
    } catch (const std::exception&) {
      return;
    }
  }

  // The runs in flight divide the caps between them.
  void run_together(std::span<const size_t> which, int64_t lanes, bool are_tiny = false) {
    if (which.empty()) return;
    const Settings& all = jobs_.front().settings;
    const int64_t host = all.host_cap();
    const int64_t listed = jobs_.front().listed_bytes;
    const auto fitting = [](int64_t cap, int64_t peak) { return cap / (2 * peak + 1); };
    lanes = std::min(
        {lanes, std::ssize(which), int64_t{most_side_by_side()},
         fitting(host - listed, std::max<int64_t>(total_.report.peak_host_bytes - listed, 0)),
         fitting(all.device_memory.value_or(INT64_MAX), total_.report.peak_device_bytes)});
    lanes = std::max<int64_t>(lanes, 1);
    // Brief runs need no threads beside their own, for chunks, for checkpoints or to watch them.
    constexpr double kBriefSeconds = 0.1;
    const bool brief = are_tiny && total_.report.streaming_seconds < kBriefSeconds;
    const bool alone = brief && lanes >= tbb::this_task_arena::max_concurrency();
    std::atomic<size_t> next = 0;
    const auto serve = [&](Outcome& outcome) {
      for (size_t k = next++; k < which.size() && !cancelled(); k = next++) {
        JobSpec job = jobs_[which[k]];
        job.settings.host_memory = host / lanes;
        job.listed_bytes /= lanes;
        if (all.device_memory) job.settings.device_memory = *all.device_memory / lanes;
        if (brief) job.settings.checkpoint = all.checkpoint.value_or(0);
        attempt(which[k], std::move(job), outcome, brief);
      }
    };
    const double begin = now();
    std::vector<Outcome> outcomes(lanes);
    side_by_side(static_cast<int>(lanes), [&](int lane) {
      if (!alone) return serve(outcomes[lane]);
      tbb::task_arena{1}.execute([&] { serve(outcomes[lane]); });
    });
    if (cancelled()) throw Cancelled{};
    Outcome together;
    for (const Outcome& outcome : outcomes) add(together, outcome, true);
    together.report.streaming_seconds = now() - begin;
    add(total_, together, false);
  }

  void show(int64_t bytes_in_flight) {
    constexpr double kInterval = 0.1;
    const std::scoped_lock lock{progress_mutex_};
    if (now() - shown_ < kInterval) return;
    shown_ = now();
    options_.progress({shown_ - started_, bytes_ + bytes_in_flight,
                       static_cast<double>(done_) / static_cast<double>(jobs_.size())});
  }

  const Jobs& jobs_;
  const std::string& identity_;
  const RunOptions& options_;
  const RunJob& run_;
  Claims claims_;
  std::vector<std::exception_ptr> errors_;
  Outcome total_;
  std::atomic<size_t> done_ = 0;
  std::atomic<int64_t> bytes_ = 0;
  std::mutex progress_mutex_;
  double started_ = now();
  double shown_ = started_;
};

}  // namespace

void check_each(const Jobs& jobs, const Registry& registry) {
  const Claims checked{jobs, registry};
}

Outcome run_each(const Jobs& jobs, const Registry& registry, const std::string& identity,
                 const RunOptions& options, const RunJob& run) {
  return Batch{jobs, registry, identity, options, run}.run();
}

Outcome run_each_on(Ranks& ranks, const Jobs& jobs, const RunOptions& options, const RunJob& run) {
  Outcome total;
  std::vector<std::exception_ptr> errors(jobs.size());
  for (size_t k = 0; k < jobs.size(); ++k) {
    errors[k] = ranks.attempt([&](const std::atomic<bool>& stop) {
      RunOptions own = options;
      own.cancel = &stop;
      add(total, run(jobs[k], own, {}), false);
    });
  }
  report_failures(jobs, errors);
  return total;
}

}  // namespace flowrun
