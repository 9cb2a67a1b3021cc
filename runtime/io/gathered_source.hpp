#pragma once

#include <memory>

#include "runtime/io/endpoints.hpp"

namespace flowrun {

// Runs of another source's bytes, in an order of its own.
class GatheredSource final : public Source {
 public:
  struct Run {
    static constexpr int64_t kZeros = -1;
    int64_t from;  // where it starts in the other source, or kZeros
    int64_t bytes;
  };
  // The rest of the run that an offset lies in. Any thread may call it.
  using Runs = std::function<Run(int64_t offset)>;

  GatheredSource(std::shared_ptr<Source> from, Runs runs)
      : from_{std::move(from)}, runs_{std::move(runs)} {}

  void read(int64_t offset, Bytes to) override;
  bool is_slow() const override { return from_->is_slow(); }
  int64_t page_offset(int64_t offset) const override;
  void read_later(Disk& disk, int64_t offset, Bytes to, Done done) override;

  // Where the bytes of `source` lie in `origin`, through any number of gatherings. The function is
  // empty if they are the same source, and there is none if they are related in another way.
  static std::optional<Runs> runs_within(const Source& source, const Source& origin);

 private:
  template <class Read>
  void each_run(int64_t offset, Bytes to, Read read) const;

  std::shared_ptr<Source> from_;
  Runs runs_;
};

}  // namespace flowrun
