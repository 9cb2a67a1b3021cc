#include "kernels/matmul/tiling.hpp"

#include <cmath>
#include <limits>

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

// The libraries' fastest kernels need aligned rows.
int64_t unit_for(int64_t size) { return size >= 4096 ? 128 : size >= 256 ? 16 : 1; }

// The size of equal parts of `total` that are no larger than `most`.
int64_t evened(int64_t total, int64_t most) {
  if (total <= most) return total;
  const int64_t unit = unit_for(most);
  return round_up(ceil_div(total, ceil_div(total, round_down(most, unit))), unit);
}

// The first panels and the last tile move while nothing else happens. Each round also goes over its
// whole tile once more, so shallow ones are slow.
double cost_of(const TilingProblem& p, const Tiling& t) {
  constexpr double kRound = 256 * KiB;
  constexpr double kDepthLostInARound = 60;
  constexpr double kShareOfHiddenReads = 0.05;
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double tiles =
      std::ceil(real(ceil_div(p.m, t.rows)) * real(ceil_div(p.n, t.columns)) / real(p.sharers));
  const double rounds = real(ceil_div(p.k, t.depth));
  const double a = real(t.rows) * (real(t.depth) * p.a_read + (t.depth < p.k ? p.a_run : 0));
  const double b = real(t.depth) * (real(t.columns) * p.b_read + (t.columns < p.n ? p.b_run : 0));
  const double reading = rounds * tiles * ((t.keeps_a ? 0 : a) + b + kRound);
  const double computing = rounds * tiles * real(t.rows * t.columns) *
                           (real(t.depth) + kDepthLostInARound) * p.arithmetic;
  const double both = p.overlaps ? std::max(reading, computing) + kShareOfHiddenReads * reading
                                 : reading + computing;
  return both + a * (t.keeps_a ? rounds : 1) + b + real(t.rows * t.columns * p.tile_bytes);
}

std::optional<Tiling> widest(const TilingProblem& p, int64_t rows, int64_t depth, bool keeps_a) {
  const int64_t kept = keeps_a ? *p.whole_a_bytes + rows * depth * p.a_bytes : 0;
  const int64_t left =
      (p.room - kept) / Tiling::kTilesInFlight - (keeps_a ? 0 : rows * depth * p.a_bytes);
  const int64_t columns =
      std::min(left / (rows * p.tile_bytes + depth * p.b_bytes), p.largest_tile / rows);
  if (columns < 1) return std::nullopt;
  return Tiling{rows, depth, evened(p.n, columns), keeps_a};
}

}  // namespace

Tiling choose_tiling(const TilingProblem& problem) {
  constexpr int64_t kLongestSide = 1 << 20;
  Tiling best{1, 1, 1};
  double least = std::numeric_limits<double>::infinity();
  const auto consider = [&](std::optional<Tiling> tiling) {
    for (int64_t parts = 1; tiling && parts < 2 * problem.sharers; parts *= 2) {
      if (const double cost = cost_of(problem, *tiling); cost < least) {
        best = *tiling;
        least = cost;
      }
      tiling->columns = evened(problem.n, ceil_div(tiling->columns, 2));
    }
  };
  const auto less = [](int64_t size) { return size - ceil_div(size, 16); };
  for (int64_t rows = std::min(problem.m, kLongestSide); rows > 0; rows = less(rows)) {
    for (int64_t depth = std::min(problem.k, kLongestSide); depth > 0; depth = less(depth)) {
      consider(widest(problem, evened(problem.m, rows), evened(problem.k, depth), false));
      if (rows == problem.m && problem.whole_a_bytes)
        consider(widest(problem, rows, evened(problem.k, depth), true));
    }
  }
  return best;
}

}  // namespace flowrun
