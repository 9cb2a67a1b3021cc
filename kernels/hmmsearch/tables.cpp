#include "kernels/hmmsearch/tables.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <cstring>
#include <limits>
#include <map>
#include <numbers>

#include "runtime/base/parallel.hpp"
#include "runtime/base/text.hpp"

namespace flowrun::hmm {
namespace {

constexpr auto kByteScale = static_cast<f32>(3 / std::numbers::ln2);
constexpr auto kWordScale = static_cast<f32>(500 / std::numbers::ln2);
constexpr f32 kLeastWord = -32768;
constexpr f32 kAlways = -std::numeric_limits<f32>::infinity();

f32 word(f32 nats) { return std::clamp(std::round(kWordScale * nats), kLeastWord, 32767.0F); }

// The least of the depths that holds `needed`, or 0.
int class_for(int needed, int deepest, int (*next)(int)) {
  int found = 0;
  for (int depth = deepest; depth >= needed; depth = next(depth)) found = depth;
  return found;
}

f32 gumbel_cut(Statistics statistics, double p) {
  return p >= 1
             ? kAlways
             : static_cast<f32>(statistics.location - std::log(-std::log1p(-p)) / statistics.slope);
}

void describe(Profile& profile, const Model& model, const KernelOptions& options) {
  const auto nodes = static_cast<f32>(model.nodes);
  profile.byte_entry = -std::round(kByteScale * std::log(2 / (nodes * (nodes + 1))));
  profile.msv_cut = gumbel_cut(model.msv, options.msv_p);
  profile.sure_cut = gumbel_cut(model.msv, options.viterbi_p);
  profile.viterbi_cut = gumbel_cut(model.viterbi, options.viterbi_p);
  profile.forward_cut = options.forward_p >= 1
                            ? kAlways
                            : static_cast<f32>(model.forward.location -
                                               std::log(options.forward_p) / model.forward.slope);
  std::ranges::copy(model.composition_odds(), profile.composition);
}

int64_t place_of(const Profile& profile, int node) {
  return (node - 1) % profile.depth * kLanes + (node - 1) / profile.depth;
}

// As words, or else as probabilities.
void write_transitions(f32* table, const Profile& profile, const Model& model, bool words) {
  const auto at = [&](int q, int which, int lane) -> f32& {
    return table[(q * kTransitions + which) * kLanes + lane];
  };
  std::fill_n(table, profile.transition_count(), words ? kLeastWord : 0);
  const std::vector<f32> entries = model.entries();
  for (int k = 0; k < model.nodes; ++k) {
    for (int which = k + 1 < model.nodes ? 0 : kEntry; which < kTransitions; ++which) {
      const f32 p = which == kEntry ? entries[k] : model.transitions[k + 1][which];
      at(k % profile.depth, which, k / profile.depth) =
          words ? std::min(word(std::log(p)), which == kII ? -1.0F : 0.0F) : p;
    }
  }

  // A product that underflowed would forbid a deletion that is only unlikely.
  const auto chain = [&](f32 a, f32 b) {
    if (words) return a + b;
    return a > 0 && b > 0 ? std::max(a * b, std::numeric_limits<f32>::min()) : 0;
  };
  const auto span = [&](int step, int lane) -> f32& { return at(profile.depth, step, lane); };
  for (int lane = 0; lane < kLanes; ++lane) {
    f32 through = words ? 0 : 1;
    for (int q = 0; q < profile.depth; ++q) through = chain(through, at(q, kDD, lane));
    span(kUpTo, lane) = span(kFromOn, lane) = through;
  }
  for (int step = 1, half = 1; step < kScanSteps; ++step, half *= 2) {
    for (int lane = half, back = kFromOn + step; lane < kLanes; ++lane) {
      span(step, lane) = chain(span(step - 1, lane), span(step - 1, lane - half));
      span(back, lane - half) = chain(span(back - 1, lane - half), span(back - 1, lane));
    }
  }

  const auto of_node = [&](int k, int which) {
    return at(k % profile.depth, which, k / profile.depth);
  };
  f32 worth = words ? kAlways : 0;  // of a path in the delete state of the node after k
  for (int k = profile.depth * kLanes - 1; k >= 0; --k) {
    if ((k + 1) % profile.depth == 0) span(kBeyond, k / profile.depth) = worth;
    if (!words) {
      worth = 1 + of_node(k, kDD) * worth;
    } else if (k + 1 < model.nodes) {
      worth = std::max(of_node(k, kDM) - of_node(k + 1, kEntry), of_node(k, kDD) + worth);
    }
  }
}

void write_odds(f32* table, const Profile& profile, const Model& model) {
  for (int node = 1; node <= model.nodes; ++node) {
    const BySymbol scores = model.match_scores(node);
    for (int symbol = 0; symbol < kSymbols; ++symbol)
      table[symbol * profile.depth * kLanes + place_of(profile, node)] = std::exp(scores[symbol]);
  }
}

// Viterbi's words, and then the MSV filter's scores without their bias.
void write_scores(i16* words, Profile& profile, const Model& model) {
  i16* thirds = words + profile.emission_count();
  std::fill_n(words, profile.emission_count(), static_cast<i16>(kLeastWord));
  std::fill_n(thirds, profile.emission_count(), -255);
  for (int node = 1; node <= model.nodes; ++node) {
    const BySymbol scores = model.match_scores(node);
    for (int symbol = 0; symbol < kSymbols; ++symbol) {
      const int64_t at = symbol * profile.depth * kLanes + place_of(profile, node);
      const f32 third = std::max(std::round(kByteScale * scores[symbol]), -255.0F);
      words[at] = static_cast<i16>(word(scores[symbol]));
      thirds[at] = static_cast<i16>(third);
      profile.byte_bias = std::max(profile.byte_bias, third);
    }
  }
}

// A CPU reads a byte for each lane of a step. A GPU's thread reads two lanes of four steps at once,
// in 16 bits each.
void write_strip(u8* block, const Strip& strip, std::span<const Member> members, Place reader) {
  const auto& tables = *reinterpret_cast<const Tables*>(block);
  auto* bytes = reinterpret_cast<i8*>(block + strip.offset);
  auto* words = reinterpret_cast<i16*>(block + strip.offset);
  const int row = strip.depth * kStripLanes;
  reader == Place::cpu ? static_cast<void>(std::fill_n(bytes, kSymbols * row, -128))
                       : static_cast<void>(std::fill_n(words, kSymbols * row, -255));
  for (const Member& member : members) {
    const Profile& profile = tables.profile(member.model);
    const i16* thirds =
        tables.at<i16>(profile.offset + profile.transition_count() * 4) + profile.emission_count();
    for (int k = 0; k < profile.nodes && strip.depth > 0; ++k) {
      const int lane = member.first_lane + k / strip.depth;
      const int q = k % strip.depth;
      const int64_t place = place_of(profile, k + 1);
      for (int symbol = 0; symbol < kSymbols; ++symbol) {
        const i16 score = thirds[symbol * profile.depth * kLanes + place];
        if (reader == Place::cpu) {
          bytes[symbol * row + q * kStripLanes + lane] =
              static_cast<i8>(std::max<i16>(score, -128));
        } else {
          words[symbol * row + ((q / 4 * kLanes + lane / 2) * 4 + q % 4) * 2 + lane % 2] = score;
        }
      }
    }
  }
}

template <class T>
int64_t bytes_in(const std::vector<T>& all) {
  return std::ssize(all) * int64_t{sizeof(T)};
}

}  // namespace

TableBlock::TableBlock(ModelBatch models, Kind kind, Place place)
    : models_{std::move(models)}, kind_{kind}, place_{place} {
  head_.seed = models_.options.seed;
  head_.uses_bias = models_.options.uses_bias ? 1 : 0;
  take(int64_t{sizeof(Tables)} + std::ssize(models_.nodes) * int64_t{sizeof(Profile)});
  for (const int nodes : models_.nodes) {
    Profile& profile = profiles_.emplace_back();
    profile.nodes = nodes;
    profile.depth = static_cast<int>(ceil_div(nodes, kLanes));
    if (place == Place::cuda)
      profile.depth = std::max(profile.depth, class_for(profile.depth, kDeepest, shallower));
    profile.offset = take(4 * (profile.transition_count() + profile.emission_count()));
  }
  if (kind == Kind::odds) return;
  pack_strips();
  cut_into_parts();
  head_.strips = take(bytes_in(strips_));
  head_.members = take(bytes_in(members_));
  head_.parts = take(bytes_in(parts_));
}

int64_t TableBlock::take(int64_t bytes) {
  return std::exchange(bytes_, round_up(bytes_ + bytes, 128));
}

int TableBlock::deepest() const {
  int depth = std::ranges::max(profiles_, {}, &Profile::depth).depth;
  for (const Strip& strip : strips_) depth = std::max(depth, strip.depth);
  return depth;
}

// The longest model that is left opens a strip, and the longest that fit fill it.
void TableBlock::pack_strips() {
  constexpr int kLeastDepth = 4;
  constexpr int kUsualDepth = 16;  // its scores fit a first-level cache
  std::multimap<int, int> left;
  int64_t nodes_left = 0;
  for (int model = 0; model < std::ssize(profiles_); ++model) {
    left.emplace(profiles_[model].nodes, model);
    nodes_left += profiles_[model].nodes;
  }
  while (!left.empty()) {
    const int64_t for_all =
        ceil_div(nodes_left, std::max<int64_t>(kStripLanes + 1 - std::ssize(left), 1));
    auto depth = static_cast<int>(std::max(std::clamp<int64_t>(for_all, kLeastDepth, kUsualDepth),
                                           ceil_div(left.rbegin()->first, kStripLanes)));
    if (place_ == Place::cuda) depth = class_for(depth, kDeepestStrip, shallower_strip);
    Strip strip{take(int64_t{kSymbols} * depth * kStripLanes * (place_ == Place::cuda ? 2 : 1)), 0,
                depth, static_cast<int>(members_.size()), 0};
    int lane = 0;
    for (auto next = left.end(); next != left.begin() && strip.members < kMostMembers;
         next = left.upper_bound((kStripLanes - lane) * depth)) {
      const auto [nodes, model] = *--next;
      left.erase(next);
      nodes_left -= nodes;
      members_.push_back({model, lane, depth > 0 ? static_cast<int>(ceil_div(nodes, depth)) : 0});
      strip.starts |= u64{1} << lane;
      lane += members_.back().lanes;
      ++strip.members;
    }
    strips_.push_back(strip);
  }
}

// A part and a full bin make some milliseconds of work.
void TableBlock::cut_into_parts() {
  constexpr int kMostColumns = 128;
  const int most_strips = place_ == Place::cuda ? 32 : 4;
  for (int k = 0; k < std::ssize(strips_); ++k) {
    if (k == 0 || parts_.back().strips == most_strips ||
        parts_.back().members + strips_[k].members > kMostColumns) {
      parts_.push_back({k, 0, strips_[k].first_member, 0});
    }
    ++parts_.back().strips;
    parts_.back().members += strips_[k].members;
  }
}

Memory TableBlock::build(Place reader) const {
  Memory memory = allocate_host(bytes_);
  in_parallel(bytes_, 2 * MiB,
              [&](Range part) { std::memset(memory.get() + part.begin, 0, part.size()); });
  u8* block = memory.get();
  std::memcpy(block, &head_, sizeof head_);
  tbb::parallel_for(size_t{0}, profiles_.size(), [&](size_t k) {
    const Model model = models_.load(static_cast<int>(k));
    Profile& profile = reinterpret_cast<Profile*>(block + sizeof head_)[k] = profiles_[k];
    auto* table = reinterpret_cast<f32*>(block + profile.offset);
    describe(profile, model, models_.options);
    write_transitions(table, profile, model, kind_ == Kind::filters);
    table += profile.transition_count();
    kind_ == Kind::filters ? write_scores(reinterpret_cast<i16*>(table), profile, model)
                           : write_odds(table, profile, model);
  });
  tbb::parallel_for(size_t{0}, strips_.size(), [&](size_t k) {
    const Strip& strip = strips_[k];
    write_strip(block, strip, std::span{members_}.subspan(strip.first_member, strip.members),
                reader);
  });
  std::ranges::copy(strips_, reinterpret_cast<Strip*>(block + head_.strips));
  std::ranges::copy(members_, reinterpret_cast<Member*>(block + head_.members));
  std::ranges::copy(parts_, reinterpret_cast<Part*>(block + head_.parts));
  return memory;
}

const Tables& TableBlock::tables(Place reader) {
  const auto form = static_cast<size_t>(kind_ == Kind::odds ? Place::cpu : reader);
  // Isolated, or a waiting thread could take up a task that waits for this very call.
  std::call_once(once_[form],
                 [&] { tbb::this_task_arena::isolate([&] { built_[form] = build(reader); }); });
  return *reinterpret_cast<const Tables*>(built_[form].get());
}

void TableBlock::read(int64_t offset, Bytes to) {
  std::memcpy(to.data(), tables(Place::cuda).at<u8>(offset), to.size());
}

}  // namespace flowrun::hmm
