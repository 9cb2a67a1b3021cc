#pragma once

#include <flowrun/flowrun.hpp>

#include "apps/lib/bindings.hpp"
#include "apps/lib/channels.hpp"
#include "runtime/base/log.hpp"

namespace flowrun {

// What a host program has said of a Job.
struct JobState {
  JobSource source{"", "job"};
  bool began_empty = false;
  Registry own_ops;
  Bindings bindings;
  std::vector<std::shared_ptr<PushChannel>> inlets;
  std::vector<std::shared_ptr<PullChannel>> outlets;
  std::function<void(const Progress&)> progress;
  std::optional<Log> log;
  std::atomic<bool> cancelled = false;
  std::atomic<bool> busy = false;  // it is running, or has used up its channels

  JobState() = default;
  JobState(const JobState&) = delete;
  ~JobState() {
    if (has_channels()) end_channels(std::make_exception_ptr(Cancelled{}));
  }

  bool has_channels() const { return !inlets.empty() || !outlets.empty(); }

  void end_channels(const std::exception_ptr& error) {
    busy = has_channels();
    for (const auto& inlet : inlets) inlet->end();
    for (const auto& outlet : outlets) outlet->end(error);
  }
};

}  // namespace flowrun
