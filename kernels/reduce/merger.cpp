// The host's part of a fold.
#include <cstring>
#include <utility>

#include "kernels/reduce/fold_parts.hpp"
#include "runtime/base/parallel.hpp"

namespace flowrun {
namespace {

// Each strip of columns has a tree of its own.
template <class Monoid>
class Merger final : public Relay {
  using Partial = typename Monoid::Partial;
  using Out = typename Monoid::Out;
  using Tree = MergeTree<Monoid, std::vector<Partial>>;
  static constexpr int64_t kStrip = 1 << 16;

 public:
  Merger(int64_t columns, int64_t per_group, bool needs_values)
      : columns_{columns}, per_group_{per_group}, needs_values_{needs_values} {
    for (int64_t first = 0; first < columns; first += kStrip)
      trees_.emplace_back(std::min(kStrip, columns - first));
  }

  bool can_resume() const override { return true; }
  void archive(Archive& archive) override {
    for (Tree& tree : trees_) tree.archive(archive);
  }

  void put(ConstBytes from, Store& to) override {
    for (size_t at = 0; at < from.size(); at += columns_ * sizeof(Partial)) {
      each_strip([row = &from[at]](Tree& tree, Range strip) {
        std::memcpy(tree.next(), row + strip.begin * sizeof(Partial),
                    strip.size() * sizeof(Partial));
        tree.push(strip.size());
      });
      if (std::cmp_equal(trees_[0].rows(), per_group_)) emit(to);
    }
  }

  void end(Store& to) override {
    if (trees_[0].empty() && per_group_ == 0) {
      if (needs_values_) throw InputError{"reduce: an empty stream has no min or max"};
      each_strip([](Tree& tree, Range strip) {
        std::fill_n(tree.next(), strip.size(), Monoid::close(Monoid::start(), 0));
        tree.push(strip.size());
      });
    }
    if (!trees_[0].empty()) emit(to);
  }

 private:
  template <class Work>
  void each_strip(Work work) {
    in_parallel(columns_, kStrip, [&](Range strip) { work(trees_[strip.begin / kStrip], strip); });
  }

  void emit(Store& to) {
    if (!results_) results_ = allocate_host(columns_ * sizeof(Out));
    each_strip([&](Tree& tree, Range strip) {
      const Partial* partials = tree.take(strip.size());
      Out* results = reinterpret_cast<Out*>(results_.get()) + strip.begin;
      u64 overflow = 0;
      for (int64_t k = 0; k < strip.size(); ++k) results[k] = Monoid::finish(partials[k], overflow);
      if (overflow != 0)
        throw Error{"integer overflow in reduce: a sum doesn't fit in int64; compute it in floats"};
    });
    to.append({results_.get(), columns_ * sizeof(Out)});
  }

  std::vector<Tree> trees_;
  Memory results_;
  int64_t columns_;
  int64_t per_group_;
  bool needs_values_;
};

}  // namespace

std::shared_ptr<Relay> make_merger(Fold kind, Reg type, int64_t columns, int64_t per_group,
                                   bool needs_values) {
  return visit_monoid(kind, type,
                      [&]<class Monoid>(Monoid, const std::string&) -> std::shared_ptr<Relay> {
                        return std::make_shared<Merger<Monoid>>(columns, per_group, needs_values);
                      });
}

}  // namespace flowrun
