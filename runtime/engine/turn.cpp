#include "runtime/engine/turn.hpp"

#include <cstring>

#include "runtime/cluster/transport.hpp"

namespace flowrun {

PackedTurn::PackedTurn(const Turn& turn) : head_{turn.stamp, turn.parts.size()} {
  const auto extend = [&](size_t size) {
    return std::exchange(bytes_, bytes_ + round_up(static_cast<int64_t>(size), Transport::kUnit));
  };
  extend(sizeof(Head) + turn.parts.size() * sizeof(Entry));
  for (const bool common : {true, false}) {
    for (const Turn::Part& part : turn.parts) {
      if ((part.way != Way::to_first) == common)
        entries_.push_back({part, extend(part.data != nullptr ? part.size : 0)});
    }
    if (common) common_bytes_ = bytes_;
  }
}

void PackedTurn::write(u8* to) const {
  std::memcpy(to, &head_, sizeof head_);
  std::ranges::copy(entries_, reinterpret_cast<Entry*>(to + sizeof head_));
  for (const auto& [part, at] : entries_) {
    if (part.data != nullptr) std::memcpy(to + at, part.data, part.size);
  }
}

Turn PackedTurn::read(Memory memory, int64_t bytes) {
  const auto& head = *reinterpret_cast<const Head*>(memory.get());
  Turn turn{head.stamp};
  for (auto [part, at] : std::span(reinterpret_cast<const Entry*>(&head + 1), head.parts)) {
    if (part.way == Way::to_first && at >= bytes) continue;
    part.data = part.way == Way::deposited ? nullptr : memory.get() + at;
    turn.parts.push_back(part);
  }
  turn.memory = std::move(memory);
  return turn;
}

}  // namespace flowrun
