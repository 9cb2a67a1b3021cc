#include "apps/flowrun/trials.hpp"

#include "runtime/base/workers.hpp"

namespace flowrun {
namespace {

// The pace between the first and the last time that the job was seen to have moved.
class Sample {
 public:
  void add(double time, double fraction) {
    if (fraction <= last_.fraction) return;
    if (first_.fraction == 0) first_ = {time, fraction};
    last_ = {time, fraction};
    ++moves_;
  }
  bool is_enough(double least_seconds) const { return moves_ >= 4 && seconds() >= least_seconds; }
  double seconds() const { return last_.time - first_.time; }
  double projected_end() const {
    if (seconds() == 0) return Trials::kFailed;
    return last_.time + (1 - last_.fraction) * seconds() / (last_.fraction - first_.fraction);
  }

 private:
  struct Point {
    double time = 0;
    double fraction = 0;
  };
  Point first_;
  Point last_;
  int moves_ = 0;
};

}  // namespace

Trials::Trials(Session& session, const JobSource& source, const std::atomic<bool>& interrupted,
               double seconds)
    : session_{session},
      source_{source},
      interrupted_{interrupted},
      sample_seconds_{std::clamp(seconds / 100, 0.1, 5.0)},
      seconds_{seconds} {}

std::string Trials::coverage() const {
  if (record_bytes_ != kNoLimit)
    return fmt::format("its first {} of records", size_text(record_bytes_));
  return covered_all_ ? "the whole job" : "the job's start";
}

bool Trials::have_time_for(int trials) const { return now() + trials * longest_ < deadline_; }

int Trials::affordable(int trials) const {
  return static_cast<int>(std::clamp<double>(seconds_ / 4 / longest_, 2, trials));
}

void Trials::sample_records() {
  has_records_ = true;
  for (record_bytes_ = 256 * KiB;; record_bytes_ *= 2) {
    const double seconds = time({});
    if (count_ > 1 && seconds > seconds_ / 40) return;
    if (bytes_read_ < record_bytes_) break;
  }
  record_bytes_ = kNoLimit;
}

void Trials::lengthen(int trials) {
  const double spare = (deadline_ - now()) / (trials + 2) - longest_;
  sample_seconds_ += std::clamp(spare, 0.0, 4 * sample_seconds_);
}

double Trials::time(const Choice& choice) {
  JobSource source = source_;
  for (const auto& [key, value] : choice) source.settings[key] = value;
  std::atomic<bool> stop = false;
  const double begin = now();
  const double limit = deadline_ - std::min(1.0, seconds_ / 40);  // it takes a moment to stop
  const std::jthread timer{[&](const std::stop_token& done) {
    while (sleep_unless_stopped(0.01, done)) stop = stop || interrupted_ || now() > limit;
  }};
  Sample sample;
  const auto follow = [&](const Progress& progress) {
    sample.add(now() - begin, progress.fraction.value_or(0));
    // A short job runs to its end, which also tries its later passes.
    if (sample.is_enough(sample_seconds_) && sample.projected_end() > seconds_ / 20) stop = true;
  };
  double seconds = 0;
  try {
    RunOptions options{.cancel = &stop, .trial = true, .record_bytes = record_bytes_};
    if (!has_records_) options.progress = follow;
    bytes_read_ = session_.run(source, options).bytes_read;
    seconds = now() - begin;
  } catch (const Cancelled&) {
    if (interrupted_) throw;
    covered_all_ = false;
    seconds = sample.projected_end();
  }
  // The first also starts the GPU and compiles.
  if (count_++ > 0) longest_ = std::max(longest_, now() - begin);
  return seconds;
}

}  // namespace flowrun
