// The host's part of a fold.
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/fold/fold_parts.hpp"
#include "runtime/store/totals.hpp"

namespace flowrun {
namespace {

// Merges along the same tree as MergeTree, a strip of columns at a time. It has a row of totals for
// each binary one in the count of rows, the earliest rows' first.
template <class Monoid>
class Merger final : public SerialHostStage {
  using Partial = typename Monoid::Partial;
  using Out = typename Monoid::Out;

 public:
  Merger(int64_t columns, int64_t per_group, bool needs_values)
      : columns_{columns}, per_group_{per_group}, needs_values_{needs_values} {}

  bool can_resume() const override { return true; }
  bool rewind() override { return levels_.empty(); }
  void archive(Archive& archive) override {
    archive(rows_);
    for (int level = 0; level < depth(); ++level) totals(level).archive(archive);
  }

  void put(ConstBytes from, Store& to) override {
    for (size_t at = 0; at < from.size(); at += columns_ * sizeof(Partial)) {
      push(&from[at]);
      if (std::cmp_equal(rows_, per_group_)) emit(to);
    }
  }

  void end(Store& to) override {
    if (rows_ == 0 && per_group_ == 0 && needs_values_)
      throw InputError{"reduce: an empty stream has no min or max"};
    if (rows_ > 0 || per_group_ == 0) emit(to);
    levels_.clear();
    rows_ = 0;
  }

 private:
  int depth() const { return std::popcount(rows_); }

  const Totals& totals(int level) {
    if (level == std::ssize(levels_)) levels_.emplace_back(*space, columns_ * sizeof(Partial));
    return levels_[level];
  }

  // Merges the levels, from the last back to the first, in front of `later`.
  void merge(Range levels, Range strip, Partial* __restrict later) const {
    for (int64_t level = levels.end - 1; level >= levels.begin; --level) {
      levels_[level].template update<Partial>(strip, [&](const Partial* __restrict earlier) {
        for (int64_t k = 0; k < strip.size(); ++k) later[k] = Monoid::merge(earlier[k], later[k]);
      });
    }
  }

  void push(const u8* row) {
    const Range carried{depth() - std::countr_one(rows_), depth()};
    const Totals& kept = totals(static_cast<int>(carried.begin));
    const auto push_strip = [&](Range strip) {
      const size_t bytes = strip.size() * sizeof(Partial);
      const Scratch<Partial> merged(strip.size());
      std::memcpy(merged.data(), row + strip.begin * sizeof(Partial), bytes);
      merge(carried, strip, merged.data());
      kept.update<Partial>(strip, [&](Partial* to) { std::memcpy(to, merged.data(), bytes); });
    };
    in_parallel(columns_, kStripOf<Partial>, std::ref(push_strip));
    ++rows_;
  }

  void emit(Store& to) {
    append_in_strips<Out>(to, columns_, [&](Range strip, Out* results) {
      const Scratch<Partial> merged(strip.size());
      if (rows_ == 0) {
        std::fill_n(merged.data(), strip.size(), Monoid::close(Monoid::start(), 0));
      } else {
        levels_[depth() - 1].template update<Partial>(
            strip, [&](const Partial* last) { std::copy_n(last, strip.size(), merged.data()); });
        merge({0, depth() - 1}, strip, merged.data());
      }
      u64 overflow = 0;
      for (int64_t k = 0; k < strip.size(); ++k)
        results[k] = Monoid::finish(merged.data()[k], overflow);
      if (overflow != 0)
        throw Error{
            "integer overflow in reduce: the result doesn't fit in int64; compute it in floats"};
    });
    rows_ = 0;
  }

  std::vector<Totals> levels_;
  u64 rows_ = 0;
  int64_t columns_;
  int64_t per_group_;
  bool needs_values_;
};

}  // namespace

std::shared_ptr<SerialHostStage> make_merger(Fold kind, Reg type, int64_t columns,
                                             int64_t per_group, bool needs_values) {
  return visit_monoid(
      kind, type,
      [&]<class Monoid>(Monoid, const std::string&) -> std::shared_ptr<SerialHostStage> {
        return std::make_shared<Merger<Monoid>>(columns, per_group, needs_values);
      });
}

}  // namespace flowrun
