#pragma once

#include <memory>

#include "runtime/io/file.hpp"

namespace flowrun {

// Keeps what a feed delivers in a scratch file, so that a later job can read it from its start.
// One job reads at a time.
class Recording : public std::enable_shared_from_this<Recording> {
 public:
  // Only `stopping` may interrupt the feed, since the next job continues where a read left it.
  Recording(std::shared_ptr<Feed> feed, File scratch, Stopping stopping)
      : feed_{std::move(feed)}, scratch_{std::move(scratch)}, stopping_{std::move(stopping)} {}

  // What was kept, and then the rest of the feed. Unless it is the `last`, that is kept too.
  std::shared_ptr<Feed> replay(bool last);

 private:
  class Replay;

  std::shared_ptr<Feed> feed_;
  File scratch_;
  Stopping stopping_;
  int64_t kept_ = 0;
};

}  // namespace flowrun
