// LZ4's block format. A sequence is a token with two lengths, more bytes of the first length, the
// literals, a distance, and more bytes of the second length. The last one ends with its literals.
#pragma once

#include "runtime/device/decode/sequences.cuh"
#include "runtime/device/decode/tasks.hpp"

namespace flowrun::decoders {

// It lies in shared memory, as every decoder does.
class Lz4Decoder {
 public:
  FLOWRUN_WARP bool decode(const Decompression& task) {
    const Input in{global(task.from), task.from_bytes};
    Output out{global(task.to), task.to_bytes, 0};
    Progress progress{0, 0, 0, false};
    for (;;) {
      const i32 origin = window_.load(in, progress.at);
      prefetch_from(in, origin + kWindowBytes);
      if (own_lane() == 0) parse(in, origin, progress);
      sync_lanes();
      progress.at = from_lane(progress.at, 0);
      if (progress.at > in.size) return false;
      Sequence own = own_lane() < from_lane(progress.count, 0) ? parsed_[own_lane()] : Sequence{};
      if (own.match > 0) own.distance = load_number(in.data + own.literals_at + own.literals, 2);
      if (!append(out, own, in.data, span_)) return false;
      if (any_lane(progress.has_ended)) return out.room() == 0;
    }
  }

 private:
  static constexpr u32 kWindowBytes = 512;

  // Only the first lane keeps it up to date.
  struct Progress {
    u32 at;  // past the input's end if the block is damaged
    u32 count;
    u32 last_match;
    bool has_ended;
  };

  FLOWRUN_WARP static u32 whole_length(u32 length, Input in, u32& at) {
    if (length < 15) return length;
    for (u32 more = 255; more == 255 && length <= kLargestTask; ++at, length += more)
      more = at < in.size ? in.data[at] : 0;
    return length;
  }

  // It leaves the distances to all lanes.
  FLOWRUN_WARP void parse(Input in, i32 origin, Progress& progress) {
    u32 at = progress.at;
    u32 count = 0;
    do {
      const u32 token = window_.byte(at++ - origin);
      const u32 literals = whole_length(token >> 4, in, at);
      const u32 literals_at = at;
      at += literals;
      if (at >= in.size) {
        parsed_[count++] = {literals_at, literals, 0, 0};
        progress.has_ended = true;
        // No match may lie in a block's last 5 bytes, or start in its last 12.
        if (progress.last_match > 0 && (literals < 5 || literals + progress.last_match < 12))
          at = in.size + 1;
        break;
      }
      at += 2;
      progress.last_match = whole_length(token & 15, in, at) + 4;
      parsed_[count++] = {literals_at, literals, progress.last_match, 0};
    } while (count < kLanes && at - origin < kWindowBytes);
    progress.at = at;
    progress.count = count;
  }

  Window<kWindowBytes> window_;
  Sequence parsed_[kLanes];
  Span span_;
};

}  // namespace flowrun::decoders
