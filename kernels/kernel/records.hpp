#pragma once

#include "runtime/plan/binned.hpp"
#include "runtime/plan/op.hpp"

namespace flowrun {

// A node's ragged input, in bins for a kernel that makes `result_bytes` of each record.
struct BinnedRecords {
  BinnedRecords(const Node& node, int64_t result_bytes);

  std::shared_ptr<Bins> bins;
  Stream frames;
};

// The keys that apply only to ragged input.
std::vector<Key> record_keys();

}  // namespace flowrun
