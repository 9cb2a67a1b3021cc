#pragma once

#include "runtime/plan/wiring.hpp"

namespace flowrun {

// A job of its own for a small result that shapes the plan of the rest: one node, those that it
// reads, and a sink in memory. It writes no file.
class EarlyJob {
 public:
  EarlyJob(const Wiring& whole, int position, const EarlyResult::Prepare& prepare);
  EarlyJob(const EarlyJob&) = delete;

  const Wiring& wiring() const { return wiring_; }
  // Once it has run.
  EarlyResult result() const;

 private:
  OpSpec keep_;
  Item item_;
  Wiring wiring_;
  EarlyResult result_;
  bool has_stream_axis_ = false;
};

}  // namespace flowrun
