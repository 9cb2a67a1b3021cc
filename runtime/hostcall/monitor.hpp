#pragma once

#include <flowrun/hostcall.hpp>

namespace flowrun::hostcall {

/// What the parts of the service need from the whole. Any service thread may call it.
class Monitor {
 public:
  virtual ~Monitor() = default;

  /// Aborts the service. Only the first error is kept.
  virtual void fail(const Error& error) = 0;
  /// The caller will be away for a while, so another thread should keep polling.
  virtual void call_for_help() = 0;
  /// Whether an abort is so long past that a stalled pipe should be given up.
  [[nodiscard]] virtual bool out_of_patience() const = 0;
};

}  // namespace flowrun::hostcall
