#include "runtime/engine/ordered_result.hpp"

#include <cstring>

#include "runtime/cluster/transport.hpp"

namespace flowrun {

PackedResult::PackedResult(const OrderedResult& result) : head_{result.stamp, result.parts.size()} {
  const auto extend = [&](size_t size) {
    return std::exchange(bytes_, bytes_ + round_up(static_cast<int64_t>(size), Transport::kUnit));
  };
  extend(sizeof(Head) + result.parts.size() * sizeof(Entry));
  for (const bool common : {true, false}) {
    for (const OrderedResult::Part& part : result.parts) {
      if ((part.delivery != Delivery::to_first) == common)
        entries_.push_back({part, extend(part.data != nullptr ? part.size : 0)});
    }
    if (common) common_bytes_ = bytes_;
  }
}

void PackedResult::write(u8* to) const {
  std::memcpy(to, &head_, sizeof head_);
  std::ranges::copy(entries_, reinterpret_cast<Entry*>(to + sizeof head_));
  for (const auto& [part, at] : entries_) {
    if (part.data != nullptr) std::memcpy(to + at, part.data, part.size);
  }
}

OrderedResult PackedResult::read(Memory memory, int64_t bytes) {
  const auto& head = *reinterpret_cast<const Head*>(memory.get());
  OrderedResult result{head.stamp};
  for (auto [part, at] : std::span(reinterpret_cast<const Entry*>(&head + 1), head.parts)) {
    if (part.delivery == Delivery::to_first && at >= bytes) continue;
    part.data = part.delivery == Delivery::deposited ? nullptr : memory.get() + at;
    result.parts.push_back(part);
  }
  result.memory = std::move(memory);
  return result;
}

}  // namespace flowrun
