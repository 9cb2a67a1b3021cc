#include "kernels/iir/chain.hpp"

#include <cmath>

#include "kernels/common/columns.hpp"

namespace flowrun {
namespace {

// Row k is what a block of silence leaves of a state that is 1 at k.
std::vector<double> decay_over(std::span<const Section> sections, int64_t block) {
  std::vector<double> matrix;
  for (size_t one = 0; one < 2 * sections.size(); ++one) {
    std::vector<long double> z(2 * sections.size());
    z[one] = 1;
    for (int64_t row = 0; row < block; ++row) {
      long double y = 0;
      for (size_t k = one / 2; k < sections.size(); ++k)
        y = sections[k].next(y, z[2 * k], z[2 * k + 1]);
    }
    for (const long double value : z) matrix.push_back(static_cast<double>(value));
  }
  return matrix;
}

// After so many blocks, nothing that a float64 could show is left of a state.
int64_t blocks_remembered(std::span<const Section> sections, int64_t block) {
  constexpr long double kNothing = 0x1p-64;
  constexpr int64_t kLongest = int64_t{1} << 32;
  const size_t size = 2 * sections.size();
  const std::vector<double> one = decay_over(sections, block);
  std::vector<long double> left{one.begin(), one.end()};
  int64_t blocks = 1;
  for (; blocks < kLongest; blocks *= 2) {
    if (std::ranges::all_of(left, [](long double x) { return std::abs(x) < kNothing; })) break;
    std::vector<long double> squared(left.size());
    for (size_t at = 0; at < left.size(); ++at) {
      for (size_t k = 0; k < size; ++k)
        squared[at] += left[at / size * size + k] * left[k * size + at % size];
    }
    left = std::move(squared);
  }
  return blocks;
}

class Chainer : public SerialHostStage {
 public:
  Chainer(const IirShape& shape, std::span<const Section> sections)
      : shape_{shape}, sections_{sections.begin(), sections.end()} {}

  bool can_resume() const override { return true; }
  bool rewind() override {
    kept_.clear();
    return true;
  }
  void archive(Archive& archive) override { archive(kept_); }

 protected:
  // Adds to each state what remains of the one before it, in the filter's direction.
  void chain(std::span<double> states) {
    const int64_t size = shape_.state_values();
    const int64_t count = std::ssize(states) / size;
    if (decay_.empty()) decay_ = decay_over(sections_, shape_.block);
    share_columns(shape_.columns, std::ssize(states) / shape_.columns, [&](Range strip) {
      const auto state = [&](int64_t k) {
        return &states[(shape_.is_backward() ? count - 1 - k : k) * size];
      };
      for (int64_t k = 1; k < count; ++k) add_remains(state(k - 1), state(k), strip);
    });
  }

  // Moves states to `kept_`, until that has `most`.
  void take(ConstBytes& from, int64_t most) {
    const auto* first = reinterpret_cast<const double*>(from.data());
    const size_t count = std::min(from.size() / sizeof(double), values_in(most) - kept_.size());
    kept_.insert(kept_.end(), first, first + count);
    from = from.subspan(count * sizeof(double));
  }

  size_t values_in(int64_t states) const { return states * shape_.state_values(); }
  static void append(std::span<const double> states, Store& to) {
    to.append({reinterpret_cast<const u8*>(states.data()), states.size_bytes()});
  }

  std::vector<double> kept_;

 private:
  // A section's state reaches only itself and later ones. Rest stays rest, also if the filter is
  // so unstable that the matrix has overflowed.
  void add_remains(const double* __restrict first, double* __restrict last, Range strip) const {
    const int64_t count = 2 * shape_.sections;
    const int64_t columns = shape_.columns;
    for (int64_t from = 0; from < count; ++from) {
      for (int64_t to = round_down(from, 2); to < count; ++to) {
        const double share = decay_[from * count + to];
        for (int64_t k = strip.begin; k < strip.end; ++k) {
          const double value = first[from * columns + k];
          last[to * columns + k] += value == 0 ? 0 : share * value;
        }
      }
    }
  }

  IirShape shape_;
  std::vector<Section> sections_;
  std::vector<double> decay_;
};

// It keeps the last state, and works on `group` more at a time.
class ForwardChainer final : public Chainer {
 public:
  ForwardChainer(const IirShape& shape, std::span<const Section> sections, int64_t group)
      : Chainer{shape, sections}, group_{group} {}

  void put(ConstBytes from, Store& to) override {
    while (!from.empty()) {
      const size_t known = kept_.size();
      take(from, 1 + group_);
      chain(kept_);
      append(std::span{kept_}.subspan(known), to);
      kept_.erase(kept_.begin(), kept_.end() - static_cast<int64_t>(values_in(1)));
    }
  }

 private:
  int64_t group_;
};

// A group of states is final once it has the next group, which is longer than the filter's memory.
// So a stream needn't be reversed, nor kept. Groups lie at fixed places, which fixes the bits.
class BackwardChainer final : public Chainer {
 public:
  BackwardChainer(const IirShape& shape, std::span<const Section> sections, int64_t group)
      : Chainer{shape, sections}, group_{group} {}

  void put(ConstBytes from, Store& to) override {
    while (!from.empty()) {
      take(from, 2 * group_);
      if (kept_.size() < values_in(2 * group_)) return;
      std::vector<double> next{kept_.begin() + std::ssize(kept_) / 2, kept_.end()};
      chain(kept_);
      append(std::span{kept_}.first(next.size()), to);
      kept_.assign(next.begin(), next.end());
    }
  }

  void end(Store& to) override {
    chain(kept_);
    append(kept_, to);
  }

 private:
  int64_t group_;
};

}  // namespace

Stream chained(Builder& graph, const Stream& ends, const IirShape& shape,
               std::span<const Section> sections) {
  constexpr int64_t kWorthAGroup = 16 * 1024;
  const int64_t size = shape.state_values();
  const StreamType type{ends.dtype(), ends.frame, ends.length};
  if (!shape.is_backward()) {
    const int64_t group = ceil_div(kWorthAGroup, size);
    graph.reserve_host(bytes_of(type.dtype, 2 * size));
    return graph.through_host(ends, std::make_shared<ForwardChainer>(shape, sections, group), type);
  }
  const int64_t group = blocks_remembered(sections, shape.block);
  const int64_t held =
      std::min(3 * group, 2 * graph.lengths().known(ends.length).value_or(2 * group));
  graph.reserve_host(bytes_of(type.dtype, times(held, size)));
  return graph.through_host(ends, std::make_shared<BackwardChainer>(shape, sections, group), type);
}

}  // namespace flowrun
