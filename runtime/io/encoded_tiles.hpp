// Encoded tiles on their way to a sink. Each has a place of the same size, so that they can be
// planned like any other stream, and only the start of that place is touched.
#pragma once

#include <cstring>

#include "runtime/io/endpoints.hpp"

namespace flowrun {

struct EncodedTile {
  int64_t number;
  int64_t frames;    // the array is at least this long
  ConstBytes bytes;  // none if the place is unused

  static int64_t pitch_for(int64_t most_bytes) { return sizeof(Head) + round_up(most_bytes, 8); }

  void store_at(u8* place) const {
    const Head head{number, frames, bytes.size()};
    std::memcpy(place, &head, sizeof head);
    std::ranges::copy(bytes, place + sizeof head);
  }

  static EncodedTile at(const u8* place) {
    Head head{};
    std::memcpy(&head, place, sizeof head);
    return {head.number, head.frames, {place + sizeof head, head.bytes}};
  }

 private:
  struct Head {
    int64_t number;
    int64_t frames;
    size_t bytes;
  };
};

}  // namespace flowrun
