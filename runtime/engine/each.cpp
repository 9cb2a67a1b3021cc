#include "runtime/engine/each.hpp"

#include <tbb/task_arena.h>

#include <ranges>
#include <thread>

#include "runtime/engine/finished.hpp"
#include "runtime/engine/journal.hpp"
#include "runtime/io/output_file.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

// The files of all the runs. A file that no key names, such as the second of a pair, is claimed
// only when its run starts.
class Claims {
 public:
  // These all come before the outputs.
  void add_input(const std::string& path) {
    const std::optional<Identity> identity = identity_of(path);
    const std::scoped_lock lock{mutex_};
    if (identity) inputs_.insert(*identity);
  }

  void add_outputs(const JobSpec& job, const Opened& files) {
    for (const auto& [path, at] : files.written_paths) {
      if (is_stream(path)) continue;
      if (const auto identity = identity_of(path); identity && inputs_.contains(*identity))
        throw JobError{
            at, fmt::format("the output '{}' is also an input; write to another file", path)};
      const std::scoped_lock lock{mutex_};
      const JobSpec* first = writers_.try_emplace(path, &job).first->second;
      if (first == &job) continue;
      throw JobError{at, fmt::format("'{}' would be written twice, for '{}' and for '{}'", path,
                                     first->each_match, job.each_match)};
    }
  }

  std::vector<std::string> outputs() const {
    const auto paths = std::views::keys(writers_);
    return {paths.begin(), paths.end()};
  }

 private:
  using Identity = std::pair<dev_t, ino_t>;

  static std::optional<Identity> identity_of(const std::string& path) {
    struct stat found{};
    if (stat(path.c_str(), &found) != 0) return std::nullopt;
    return Identity{found.st_dev, found.st_ino};
  }

  std::set<Identity> inputs_;
  std::mutex mutex_;
  std::map<std::string, const JobSpec*> writers_;
};

void add_named_files(const Field& field, Key::Takes takes, const JobSpec& job, Opened& files) {
  if (takes == Key::Takes::inputs) {
    for (const Field& entry : field.list())
      std::ranges::copy(expand_glob(entry.text()), std::back_inserter(files.read_paths));
    return;
  }
  const OutputFile file{field.text()};
  if (file.is_regular()) files.written_paths.emplace_back(file.target(), field.item().at);
  if (file.is_regular() && glob_matches(job.each_pattern, file.name())) {
    field.refuse(fmt::format(
        "'{}' would match the pattern of 'each', so the next run would read it", file.name()));
  }
}

// The files that a job's keys name.
Opened named_files(const JobSpec& job, const Wiring& wiring) {
  Opened files{};
  for (const WiredNode& node : wiring.nodes) {
    for (const Key& key : node.keys) {
      const Item* item = job.nodes[node.position].find(key.name);
      if (key.takes != Key::Takes::inputs && key.takes != Key::Takes::output) continue;
      try {
        if (item != nullptr && item->form != Item::Form::null)
          add_named_files({key.name, *item}, key.takes, job, files);
      } catch (const JobError&) {
        throw;
      } catch (const InputError&) {
        continue;  // that is the trouble of one run, which will report it
      }
    }
  }
  return files;
}

void survey(std::span<const JobSpec> jobs, const Registry& registry, Claims& claims) {
  const Wiring wiring = wire(jobs[0], registry);
  std::vector<Opened> files(jobs.size());
  each_in_parallel(jobs.size(), [&](size_t k) {
    files[k] = named_files(jobs[k], wiring);
    for (const std::string& path : files[k].read_paths) claims.add_input(path);
  });
  for (size_t k = 0; k < jobs.size(); ++k) claims.add_outputs(jobs[k], files[k]);
}

class Batch {
 public:
  Batch(std::span<const JobSpec> jobs, const Registry& registry, const std::string& identity,
        const Oversight& oversight, const RunJob& run)
      : jobs_{jobs}, identity_{identity}, oversight_{oversight}, run_{run}, errors_(jobs.size()) {
    survey(jobs, registry, claims_);
  }

  Outcome run() {
    try {
      run_all();
    } catch (...) {
      sync_folders(claims_.outputs());
      throw;
    }
    sync_folders(claims_.outputs());
    report_failures();
    return total_;
  }

 private:
  void run_all() {
    // The first run goes alone. It compiles the kernels, and shows what the others will need.
    const bool in_turn = jobs_[0].settings.synchronous || oversight_.trace != nullptr;
    size_t next = 0;
    while (next < jobs_.size() && (total_.report.passes == 0 || total_.has_effects || in_turn))
      run_alone(next++);

    // A small file mostly waits for the disk, and a large one keeps the machine busy by itself.
    constexpr uintmax_t kTiny = MiB;
    constexpr uintmax_t kLarge = 32 * MiB;
    std::vector<size_t> tiny;
    std::vector<size_t> small;
    std::vector<size_t> large;
    for (size_t k = next; k < jobs_.size(); ++k) {
      std::error_code absent;
      const uintmax_t size = std::filesystem::file_size(jobs_[k].each_match, absent);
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

  bool cancelled() const { return oversight_.cancel != nullptr && *oversight_.cancel; }

  void attempt(size_t k, const JobSpec& job, Outcome& total) {
    Oversight own = oversight_;
    if (own.progress) own.progress = [this](const Progress& part) { show(part.bytes); };
    std::optional<FinishedMark> mark;
    bool skipped = false;
    const auto is_wanted = [&](const Opened& files) {
      claims_.add_outputs(jobs_[k], files);
      if (oversight_.resumes) mark.emplace(files, identity_);
      skipped = mark && !oversight_.restart && mark->is_set();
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
    if (oversight_.progress) show(0);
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

  // The runs in flight divide the caps and any given threads between them.
  void run_together(std::span<const size_t> which, int64_t lanes, bool are_tiny = false) {
    if (which.empty()) return;
    const Settings& all = jobs_[0].settings;
    const int64_t host = all.host_cap();
    const auto fitting = [](int64_t cap, int64_t peak) { return cap / (2 * peak + 1); };
    lanes =
        std::min({lanes, std::ssize(which), int64_t{all.threads.value_or(INT_MAX)},
                  fitting(host, total_.report.peak_host_bytes),
                  fitting(all.device_memory.value_or(INT64_MAX), total_.report.peak_device_bytes)});
    lanes = std::max<int64_t>(lanes, 1);
    // Brief runs need no threads beside their own, for chunks or for checkpoints.
    constexpr double kBriefSeconds = 0.1;
    const bool brief = are_tiny && total_.report.streaming_seconds < kBriefSeconds;
    const bool alone = brief && lanes >= tbb::this_task_arena::max_concurrency();
    std::atomic<size_t> next = 0;
    const auto serve = [&](Outcome& outcome) {
      for (size_t turn = next++; turn < which.size() && !cancelled(); turn = next++) {
        JobSpec job = jobs_[which[turn]];
        job.settings.host_memory = host / lanes;
        if (all.device_memory) job.settings.device_memory = *all.device_memory / lanes;
        if (all.threads) job.settings.threads = *all.threads / lanes;
        if (brief) job.settings.checkpoint = all.checkpoint.value_or(0);
        attempt(which[turn], job, outcome);
      }
    };
    const double begin = now();
    std::vector<Outcome> outcomes(lanes);
    {
      std::vector<std::jthread> threads;
      threads.reserve(lanes);
      for (Outcome& outcome : outcomes) {
        threads.emplace_back(
            [&] { alone ? tbb::task_arena{1}.execute([&] { serve(outcome); }) : serve(outcome); });
      }
    }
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
    oversight_.progress({shown_ - started_, bytes_ + bytes_in_flight,
                         static_cast<double>(done_) / static_cast<double>(jobs_.size())});
  }

  void report_failures() const {
    std::string list;
    size_t count = 0;
    std::set<std::string> messages;
    bool all_bad_input = true;
    for (size_t k = 0; k < jobs_.size(); ++k) {
      try {
        if (errors_[k]) std::rethrow_exception(errors_[k]);
      } catch (const std::exception& error) {
        ++count;
        messages.insert(error.what());
        list += fmt::format("\n  {}: {}", jobs_[k].each_match, error.what());
        all_bad_input &= dynamic_cast<const InputError*>(&error) != nullptr;
      }
    }
    if (count == 0) return;
    if (count == jobs_.size() && messages.size() == 1) std::rethrow_exception(errors_[0]);
    list = fmt::format("{} of {} files failed{}:{}", count, jobs_.size(),
                       count < jobs_.size() ? ", and the rest are done" : "", list);
    if (all_bad_input) throw InputError{list};
    throw Error{list};
  }

  std::span<const JobSpec> jobs_;
  const std::string& identity_;
  const Oversight& oversight_;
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

void check_each(std::span<const JobSpec> jobs, const Registry& registry) {
  Claims claims;
  survey(jobs, registry, claims);
}

Outcome run_each(std::span<const JobSpec> jobs, const Registry& registry,
                 const std::string& identity, const Oversight& oversight, const RunJob& run) {
  return Batch{jobs, registry, identity, oversight, run}.run();
}

}  // namespace flowrun
