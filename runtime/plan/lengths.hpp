#pragma once

#include <compare>
#include <flowrun/errors.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/store/store.hpp"

namespace flowrun {

// When something can be computed: in which pass, and behind how many rings within it.
struct Level {
  int pass = 0;
  int depth = 0;

  auto operator<=>(const Level&) const = default;
  Level behind_ring() const { return {pass, depth + 1}; }
  Level next_pass() const { return {pass + 1, 0}; }
};

// The lengths of a job's streams. Some are fixed, and the rest follow by rules from how much has
// arrived in stores. A length is named by its index here.
class Lengths {
 public:
  // Before its input is final, a rule gives a count that is certain to be reached. It may throw
  // InputError once the input is known to be wrong.
  using Rule = std::function<Extent(Extent)>;

  // Errors of the lengths made from now on point here.
  void locate(Location at) { at_ = std::move(at); }

  int fixed(int64_t count);
  int bytes_in(std::shared_ptr<const Store> store, Level level, int64_t guess);
  int derived(int from, const Rule& rule);
  int scaled(int from, int64_t times, int64_t over = 1);  // rounded up at the end
  int joined(int a, int b);                               // they must be equal

  std::optional<int64_t> known(int length) const;
  int64_t guess(int length) const { return entries_[length].guess; }
  Level level(int length) const { return entries_[length].level; }

  // Gives the length when called, which must be in a pass where it is final.
  std::function<int64_t()> eventual(int length) const;

  void measure(std::vector<Extent>& all) const;

 private:
  struct Entry {
    std::function<Extent(const std::vector<Extent>&)> now;  // none if fixed
    int64_t guess;                                          // exact if fixed
    Level level{};
    Location at{};
  };

  int add(Entry entry);

  std::vector<Entry> entries_;
  Location at_;
};

}  // namespace flowrun
