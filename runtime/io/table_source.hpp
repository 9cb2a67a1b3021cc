#pragma once

#include <cstring>
#include <vector>

#include "runtime/io/endpoints.hpp"

namespace flowrun {

// A small table that belongs to the job, such as a filter's taps.
class TableSource final : public Source {
 public:
  explicit TableSource(std::vector<u8> bytes) : bytes_{std::move(bytes)} {}
  template <class T>
  explicit TableSource(std::span<const T> values)
      : bytes_{reinterpret_cast<const u8*>(values.data()),
               reinterpret_cast<const u8*>(values.data() + values.size())} {}
  void read(int64_t offset, Bytes to) override {
    std::memcpy(to.data(), &bytes_[offset], to.size());
  }
  bool rewind() override { return true; }

 private:
  std::vector<u8> bytes_;
};

}  // namespace flowrun
