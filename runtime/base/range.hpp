#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace flowrun {

using std::int64_t;
using std::size_t;
__extension__ using Int128 = __int128;

// No stream holds more elements, which leaves index arithmetic ample room in 64 bits.
inline constexpr int64_t kMaxElements = int64_t{1} << 50;

constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t ceil_div(int64_t a, int64_t b) { return -floor_div(-a, b); }
constexpr int64_t round_down(int64_t a, int64_t b) { return floor_div(a, b) * b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  Range clamped(int64_t total) const {
    return {std::clamp<int64_t>(begin, 0, total), std::clamp<int64_t>(end, 0, total)};
  }
  Range rounded_out(int64_t unit) const { return {round_down(begin, unit), round_up(end, unit)}; }
};

inline Range hull(Range a, Range b) {
  if (a.empty()) return b;
  if (b.empty()) return a;
  return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

// Which input elements a step reads: its k-th run of `out_period` outputs needs the inputs
// [k * in_period + begin, k * in_period + end). With no `in_period` every output needs the same
// ones, so they are loaded once and stay resident.
struct Reach {
  int64_t out_period = 1;
  int64_t in_period = 1;
  int64_t begin = 0;
  int64_t end = 1;
  // The need grows evenly within a period, instead of taking in the whole of it.
  bool gradual = false;

  static Reach blocks(int64_t out, int64_t in) { return {out, in, 0, in}; }
  static Reach whole(int64_t elements) { return {1, 0, 0, elements}; }

  bool resident() const { return in_period == 0; }
  int64_t unit() const { return gradual ? 1 : out_period; }  // outputs that share one need
  Range needs(Range out) const {
    if (gradual) {
      const auto scaled = [&](int64_t n) {
        return static_cast<int64_t>(Int128{n} * in_period / out_period);
      };
      return {scaled(out.begin) + begin, scaled(out.end) + end - in_period};
    }
    return {floor_div(out.begin, out_period) * in_period + begin,
            (ceil_div(out.end, out_period) - 1) * in_period + end};
  }
};

// How many frames a stream has so far, and whether that is all.
struct Extent {
  int64_t count = 0;
  bool final = false;
};

}  // namespace flowrun
