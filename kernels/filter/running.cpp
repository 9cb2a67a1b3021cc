// Four runs make one that is four times as long, and a window is put together from such runs as its
// size is from its digits. So the cost grows as the logarithm of the size, a sum rounds as a
// pairwise one does, and nothing outside a window can spoil it. It is all expressions.
#include "kernels/filter/running.hpp"

#include "kernels/common/lags.hpp"
#include "runtime/plan/map_step.hpp"

namespace flowrun {
namespace {

constexpr int64_t kRadix = 4;

// The results for every run of `size` entries.
struct Runs {
  Stream results;
  int64_t size;
};

// One of them, from so many entries into a longer run.
struct Piece {
  const Runs* of;
  int64_t at;
};

class Joiner {
 public:
  Joiner(Builder& graph, const Stream& in, int axis, Op op)
      : graph_{graph}, in_{in}, axis_{axis}, op_{op} {}

  Stream joined(std::span<const Piece> pieces, int64_t size) const {
    Shape frame = in_.frame;
    if (axis_ > 0) frame[axis_ - 1] -= size - 1;
    const int length = shortened(graph_, in_.length, axis_ == 0 ? size - 1 : 0);
    std::optional<Stream> out;
    for (const auto& [of, at] : pieces) {
      const Stream next =
          box_at(graph_, of->results, at * elements_after(of->results.frame, axis_), frame, length);
      out = out ? next.with(next.value.with_parts(binary(op_, out->value.re, next.value.re), {}))
                : next;
    }
    // Pieces far apart would each have their own copy of the steps behind them, were they not all
    // asked for from the run's start.
    const auto step = std::make_shared<MapStep>(out->value);
    for (Input& input : step->inputs) {
      if (!input.reach.resident()) input.reach.begin = std::min<int64_t>(input.reach.begin, 0);
    }
    Stream held = graph_.step(step, {out->dtype(), frame, length}, out->fused);
    held.value.take_kind_of(in_.value);
    return held;
  }

 private:
  Builder& graph_;
  const Stream& in_;
  int axis_;
  Op op_;
};

}  // namespace

Stream running(Builder& graph, const Stream& in, int axis, int64_t size, Op op) {
  const Joiner joiner{graph, in, axis, op};
  std::vector<Runs> levels{{in, 1}};
  while (levels.back().size * (kRadix + 2) < size) {
    const Runs& last = levels.back();
    std::vector<Piece> pieces;
    for (int64_t k = 0; k < kRadix; ++k) pieces.push_back({&last, k * last.size});
    const int64_t longer = kRadix * last.size;
    levels.push_back({joiner.joined(pieces, longer), longer});
  }
  std::vector<Piece> pieces;
  int64_t at = 0;
  for (auto level = levels.rbegin(); at < size; ++level) {
    for (; at + level->size <= size; at += level->size) pieces.push_back({&*level, at});
    if (op == Op::add || at == size) continue;
    pieces.push_back({&*level, size - level->size});  // to count an entry twice changes no extreme
    break;
  }
  return joiner.joined(pieces, size);
}

}  // namespace flowrun
