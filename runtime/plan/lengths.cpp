#include "runtime/plan/lengths.hpp"

#include "runtime/base/shape.hpp"

namespace flowrun {
namespace {

Extent join(Extent a, Extent b) {
  if ((a.final && b.count > a.count) || (b.final && a.count > b.count)) {
    const auto text = [](Extent e) {
      return fmt::format("{}{}", e.final ? "" : "at least ", e.count);
    };
    throw InputError{
        fmt::format("the inputs differ in length: {} and {} frames", text(a), text(b))};
  }
  return {std::min(a.count, b.count), a.final && b.final};
}

}  // namespace

int Lengths::add(Entry entry) {
  entry.at = at_;
  entries_.push_back(std::move(entry));
  return static_cast<int>(entries_.size()) - 1;
}

int Lengths::fixed(int64_t count) { return add({nullptr, count}); }

int Lengths::bytes_in(std::shared_ptr<const Store> store, Level level, int64_t guess) {
  return add({[store = std::move(store)](const auto&) { return store->extent(); }, guess, level});
}

int Lengths::derived(int from, const Rule& rule) {
  if (const std::optional<int64_t> count = known(from)) return fixed(rule({*count, true}).count);
  // A rule that waits for the end promises nothing, which is a poor guess.
  const int64_t certain = rule({guess(from), false}).count;
  return add({[=](const auto& all) { return rule(all[from]); }, certain > 0 ? certain : guess(from),
              level(from)});
}

int Lengths::scaled(int from, int64_t times, int64_t over) {
  if (times == over) return from;
  return derived(from, [=](Extent in) {
    const auto count =
        static_cast<int64_t>(std::min<Int128>(Int128{in.count} * times, 4 * kMaxElements));
    return Extent{in.final ? ceil_div(count, over) : count / over, in.final};
  });
}

int Lengths::joined(int a, int b) {
  if (a == b) return a;
  if (known(a) && known(b)) return fixed(join({guess(a), true}, {guess(b), true}).count);
  return add({[=](const auto& all) { return join(all[a], all[b]); }, std::min(guess(a), guess(b)),
              std::max(level(a), level(b))});
}

std::optional<int64_t> Lengths::known(int length) const {
  return entries_[length].now ? std::nullopt : std::optional{guess(length)};
}

std::function<int64_t()> Lengths::eventual(int length) const {
  if (const std::optional<int64_t> count = known(length)) return [=] { return *count; };
  return [rules = *this, length, count = std::make_shared<std::atomic<int64_t>>(-1)] {
    if (*count < 0) {
      std::vector<Extent> all;
      rules.measure(all);
      *count = all[length].count;
    }
    return count->load();
  };
}

void Lengths::measure(std::vector<Extent>& all) const {
  all.resize(entries_.size());
  for (size_t k = 0; k < entries_.size(); ++k) {
    const Entry& entry = entries_[k];
    try {
      all[k] = entry.now ? entry.now(all) : Extent{entry.guess, true};
    } catch (const InputError& error) {
      throw JobError{entry.at, error.what()};
    }
  }
}

}  // namespace flowrun
