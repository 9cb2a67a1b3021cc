#pragma once

#include "runtime/plan/wiring.hpp"

namespace flowrun {

// A job of its own for a small result that shapes the plan of the rest: one node, those that it
// reads, and a sink in memory. It writes no file.
class EarlyJob {
 public:
  // It reads the named node. With no name, it has the asking node's inputs and device.
  EarlyJob(const Wiring& whole, int asking, const std::string& name,
           const EarlyResult::Prepare& prepare);
  EarlyJob(const EarlyJob&) = delete;

  const Wiring& wiring() const { return wiring_; }
  // Once it has run.
  EarlyResult result() const;
  // Once it is planned: ones in the shape of its result, if that is known.
  std::optional<EarlyResult> stand_in() const;

 private:
  OpSpec keep_;
  Item item_;
  Wiring wiring_;
  EarlyResult result_;
  std::optional<int64_t> frames_;
  bool has_stream_axis_ = false;
};

}  // namespace flowrun
