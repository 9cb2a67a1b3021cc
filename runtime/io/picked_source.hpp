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

 private:
  std::shared_ptr<Source> from_;
  int64_t item_bytes_;
  std::function<Picks()> picks_;
};

}  // namespace flowrun
