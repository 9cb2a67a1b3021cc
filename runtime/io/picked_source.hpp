#pragma once

#include <memory>

#include "runtime/io/endpoints.hpp"

namespace flowrun {

// Evenly spaced items of another source, in either direction. Wide gaps are not read.
class PickedSource final : public Source {
 public:
  // Item k starts at byte first + k * stride, taken modulo `period` unless that is 0.
  struct Picks {
    int64_t first;
    int64_t stride;
    int64_t period = 0;
  };

  // `picks` is first called once the other source is complete, so it may depend on its length.
  PickedSource(std::shared_ptr<Source> from, int64_t item_bytes, std::function<Picks()> picks)
      : from_{std::move(from)}, item_bytes_{item_bytes}, picks_{std::move(picks)} {}

  void read(int64_t offset, Bytes to) override;
  bool is_slow() const override { return from_->is_slow(); }
  int64_t page_offset(int64_t offset) const override;
  void read_later(Disk& disk, int64_t offset, Bytes to, Done done) override;

 private:
  struct Stretch;
  class Reading;

  Stretch stretch_at(const Picks& picks, int64_t offset, int64_t bytes, int64_t room) const;

  std::shared_ptr<Source> from_;
  int64_t item_bytes_;
  std::function<Picks()> picks_;
};

}  // namespace flowrun
