// One setting at a time moves to a neighbouring value for as long as that helps. The gain is then
// measured afresh, since the best of many noisy trials always looks better than it is.
#include "apps/flowrun/tune.hpp"

#include <bit>
#include <cstring>

#include "apps/flowrun/trials.hpp"
#include "runtime/base/arena.hpp"
#include "runtime/plan/layout.hpp"

namespace flowrun {
namespace {

constexpr double kWorthwhile = 1.03;
constexpr double kFailed = Trials::kFailed;

// A setting, and ladders of values that lead away from the planned one.
struct Knob {
  std::string key;
  std::vector<std::vector<std::string>> ladders;
};

std::string plain(int64_t number) { return std::to_string(number); }

Knob doubling(std::string key, int64_t planned, Range allowed, std::string (*text)(int64_t)) {
  Knob knob{std::move(key), {{}, {}}};
  for (int64_t value = 2 * planned; value <= allowed.end; value *= 2)
    knob.ladders[0].push_back(text(value));
  for (int64_t value = planned / 2; value >= allowed.begin; value /= 2)
    knob.ladders[1].push_back(text(value));
  return knob;
}

// They start from the segment with the most work.
std::vector<Knob> knobs_for(const Plan& plan, const Settings& settings) {
  const Graph& graph = plan.graph;
  const Segment& heaviest = *std::ranges::max_element(plan.segments, {}, [&](const Segment& one) {
    const int64_t ticks = one.ticks_to_cover(graph, [&](int k) { return graph.lengths.guess(k); });
    return work_per_tick(graph, one) * static_cast<double>(ticks);
  });
  const BytesPerTick bytes = bytes_per_tick(graph, heaviest);
  const double chunk = static_cast<double>(heaviest.ticks) *
                       (bytes.read > 0 ? bytes.read : work_per_tick(graph, heaviest));
  const auto rounded = static_cast<int64_t>(std::bit_floor(static_cast<u64>(1.5 * chunk + 1)));
  const int cores = default_threads();
  const int threads = settings.threads.value_or(cores);

  std::vector<Knob> knobs{
      doubling("chunk", std::max(rounded, 16 * KiB), {16 * KiB, GiB}, size_setting_text),
      doubling("in_flight", heaviest.slots, {1, 256}, plain),
      doubling("threads", threads, {1, cores}, plain)};
  if (threads >= 8) knobs.back().ladders.push_back({plain(3 * threads / 4)});
  if (!plan.uses(Place::cuda)) return knobs;
  knobs.push_back({"transfer", {{"pinned"}, {"mapped"}, {"pageable"}}});
  knobs.push_back(doubling("threads_per_block", 256, {32, 1024}, plain));
  knobs.push_back({"items_per_thread", {{"1"}, {"4", "8", "16", "32"}}});
  return knobs;
}

std::string words(const Choice& choice) {
  std::vector<std::string> all;
  for (const auto& [key, value] : choice) all.push_back(fmt::format("{}: {}", key, value));
  return all.empty() ? "as it is" : fmt::format("{}", fmt::join(all, ", "));
}

class Search {
 public:
  static constexpr int kFinalRounds = 3;

  Search(Trials& trials, const Log& log) : trials_{trials}, log_{log} {
    const double cold = trials.time({});
    best_seconds_ = trials.have_time_for(1) ? std::min(cold, measure({})) : cold;
    if (best_seconds_ == kFailed)
      throw Error{"the job barely started in the time given; raise --seconds"};
  }

  void run(std::span<const Knob> knobs) {
    for (Choice before{{"", ""}}; std::exchange(before, best_) != best_;) {
      for (const Knob& knob : knobs) {
        for (const std::vector<std::string>& ladder : knob.ladders) climb(knob.key, ladder);
      }
    }
  }

  // The job's own seconds and the best's. If those are too close to tell apart, it keeps the job's.
  std::pair<double, double> confirm() {
    std::vector<double> own;
    std::vector<double> best;
    trials_.lengthen(2 * kFinalRounds);
    while (!best_.empty() && own.size() < kFinalRounds && trials_.have_time_for(2)) {
      own.push_back(measure({}));
      best.push_back(measure(best_));
    }
    std::ranges::sort(own);
    std::ranges::sort(best);
    const size_t middle = own.size() / 2;
    if (!own.empty() && best[middle] * kWorthwhile < own[middle] && own[middle] != kFailed)
      return {own[middle], best[middle]};
    best_.clear();
    const double seconds = own.empty() || own[middle] == kFailed ? best_seconds_ : own[middle];
    return {seconds, seconds};
  }

  const Choice& best() const { return best_; }

 private:
  double measure(const Choice& choice) {
    double seconds = kFailed;
    try {
      seconds = trials_.time(choice);
    } catch (const InputError&) {
      if (choice.empty()) throw;  // otherwise it is the caps that refuse this choice
    }
    log_.write(LogLevel::info, fmt::format("{:8.3f} s  {}", seconds, words(choice)));
    return seconds;
  }

  // It goes past a value that makes no difference, since the next may.
  void climb(const std::string& key, std::span<const std::string> ladder) {
    for (int level = 0; const std::string& value : ladder) {
      Choice choice = best_;
      choice[key] = value;
      if (!trials_.have_time_for(2 + trials_.affordable(2 * kFinalRounds))) return;
      if (!tried_.insert(choice).second) continue;
      double seconds = measure(choice);
      if (seconds * kWorthwhile < best_seconds_) seconds = std::max(seconds, measure(choice));
      if (seconds * kWorthwhile < best_seconds_) {
        best_ = choice;
        best_seconds_ = seconds;
      } else if (seconds > best_seconds_ * kWorthwhile || ++level == 2) {
        return;
      }
    }
  }

  Trials& trials_;
  const Log& log_;
  Choice best_;
  double best_seconds_;
  std::set<Choice> tried_{Choice{}};
};

std::string yaml_of(const Item& item) {
  std::vector<std::string> entries;
  for (const Item& entry : item.items) entries.push_back(yaml_of(entry));
  if (item.form == Item::Form::list) return fmt::format("[{}]", fmt::join(entries, ", "));
  const bool is_plain =
      !item.text.ends_with(':') && std::ranges::all_of(item.text, [](char letter) {
        return std::isalnum(static_cast<u8>(letter)) != 0 ||
               std::strchr("$./:_", letter) != nullptr;
      });
  std::string quoted;
  for (const char letter : item.text) quoted.append(letter == '\'' ? 2 : 1, letter);
  return is_plain ? item.text : "'" + quoted + "'";
}

// With the job's own settings and the flags, so that it can take the old block's place.
std::string runtime_block(const JobSource& source, const Choice& best) {
  Choice all = best;
  for (const auto& [key, text] : source.settings) all.emplace(key, yaml_of(Item::scalar(text, {})));
  const Item job = parse_yaml(source.text, source.name);
  const Item* own = job.find("runtime");
  for (size_t k = 0; own != nullptr && k < own->keys.size(); ++k) {
    if (own->items[k].form != Item::Form::null)
      all.emplace(own->keys[k].text, yaml_of(own->items[k]));
  }
  std::string text = all.empty() ? "runtime: {}\n" : "runtime:\n";
  for (const auto& [key, value] : all) text += fmt::format("  {}: {}\n", key, value);
  return text;
}

}  // namespace

std::string tune(Session& session, const JobSource& source, const Arguments& arguments,
                 const std::atomic<bool>& interrupted) {
  Trials trials{session, source, interrupted, arguments.seconds.value_or(30)};
  const Plan plan = session.plan(source, true);
  const Settings settings = Jobs{source}.front().settings;
  std::vector<Knob> knobs = knobs_for(plan, settings);
  std::erase_if(knobs, [&](const Knob& knob) { return source.settings.contains(knob.key); });

  if (std::ranges::any_of(plan.graph.values, [](const Value& value) {
        return value.step && value.step->is<OnePerChunk>();
      }))
    trials.sample_records();
  Search search{trials, session.log};
  search.run(knobs);
  const auto [own, best] = search.confirm();
  std::string text =
      search.best().empty()
          ? fmt::format("# gain 1.00: nothing beat the job's own settings, at about {:.3g} s", own)
          : fmt::format("# gain {:.2f}: about {:.3g} s instead of {:.3g} s", own / best, best, own);
  text += fmt::format(", in {} trials on {}\n", trials.count(), trials.coverage());
  return text + runtime_block(source, search.best());
}

}  // namespace flowrun
