#pragma once

#include <limits>

#include "runtime/engine/session.hpp"

namespace flowrun {

// Runtime keys and their values.
using Choice = std::map<std::string, std::string>;

// Times a job under one choice after another, on samples that fit the time given.
class Trials {
 public:
  static constexpr double kFailed = std::numeric_limits<double>::infinity();

  Trials(Session& session, const JobSource& source, const std::atomic<bool>& interrupted,
         double seconds);

  int count() const { return count_; }
  std::string coverage() const;
  bool have_time_for(int trials) const;
  // Of these, as many as take a quarter of all the time, and at least two.
  int affordable(int trials) const;
  // Bins hold so much back that a job's early pace says nothing of its later steps. So each trial
  // takes the same first records through all of them. That size is found here.
  void sample_records();
  // Spends what time is left on longer samples, for so many more trials.
  void lengthen(int trials);
  // How long the whole job would take; kFailed if the time ran out first.
  double time(const Choice& choice);

 private:
  Session& session_;
  const JobSource& source_;
  const std::atomic<bool>& interrupted_;
  double sample_seconds_;
  double seconds_;
  double deadline_ = now() + seconds_;
  double longest_ = 0;
  bool has_records_ = false;
  int64_t record_bytes_ = kNoLimit;
  int64_t bytes_read_ = 0;
  int count_ = 0;
  bool covered_all_ = true;
};

}  // namespace flowrun
