#include "kernels/hmmsearch/clusters.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <ranges>
#include <span>
#include <utility>

namespace flowrun::hmm {
namespace {

struct Sample : Segment {
  int path;
};

struct Cluster : Segment {
  int paths;
};

bool covers_most(int shared, int a, int b) { return 5 * shared >= 4 * std::min(a, b); }

bool overlap_on_target(const Segment& a, const Segment& b) {
  return covers_most(std::min(a.last, b.last) - std::max(a.first, b.first) + 1,
                     a.last - a.first + 1, b.last - b.first + 1);
}

bool overlap(const Segment& a, const Segment& b) {
  return overlap_on_target(a, b) &&
         covers_most(std::min(a.last_node, b.last_node) - std::max(a.first_node, b.first_node),
                     a.last_node - a.first_node + 1, b.last_node - b.first_node + 1);
}

// Samples are linked if they overlap and either of their ends lie on nearly the same diagonal.
// This lists them by the diagonal of one end, so that few pairs need a look.
class Diagonals {
 public:
  Diagonals(std::span<const Sample> samples, i32 Segment::* position, i32 Segment::* node)
      : samples_{samples}, places_(samples.size()), next_(samples.size()) {
    for (size_t k = 0; k < samples.size(); ++k)
      places_[k] = samples[k].*position - samples[k].*node;
    const auto [least, most] = std::ranges::minmax(places_);
    heads_.assign(most - least + 2 * kNear + 1, kEnd);
    for (int k = 0; k < std::ssize(samples); ++k)
      next_[k] = std::exchange(heads_[places_[k] += kNear - least], k);
  }

  // Takes the samples that are linked to `own` off the lists, and adds the new ones to `members`.
  void follow(int own, std::vector<u8>& is_taken, std::vector<int>& members) {
    for (int& head : std::span{heads_}.subspan(places_[own] - kNear, 2 * kNear + 1)) {
      for (int* link = &head; *link != kEnd;) {
        const int other = *link;
        if (is_taken[other] == 0 && !overlap(samples_[own], samples_[other])) {
          link = &next_[other];
          continue;
        }
        if (std::exchange(is_taken[other], 1) == 0) members.push_back(other);
        *link = next_[other];
      }
    }
  }

 private:
  static constexpr int kNear = 4;
  static constexpr int kEnd = -1;

  std::span<const Sample> samples_;
  std::vector<int> places_, next_, heads_;
};

// The outermost value that enough samples share, or else the commonest.
int edge(std::span<const Sample> samples, i32 Segment::* field, int enough, bool largest) {
  const auto [least, most] = std::ranges::minmax(std::views::transform(samples, field));
  std::vector<int> counts(most - least + 1);
  for (const Sample& sample : samples) ++counts[sample.*field - least];
  const auto commonest = std::ranges::max_element(counts);
  if (*commonest < enough) return least + static_cast<int>(commonest - counts.begin());
  int value = largest ? most : least;
  while (counts[value - least] < enough) value += largest ? -1 : 1;
  return value;
}

void summarise(std::span<const Sample> samples, std::vector<Cluster>& clusters) {
  std::bitset<kPaths> seen;
  for (const Sample& sample : samples) seen.set(sample.path);
  const auto paths = static_cast<int>(seen.count());
  if (4 * paths < kPaths) return;
  const int enough = (paths + 49) / 50;
  const Segment whole{edge(samples, &Segment::first, enough, false),
                      edge(samples, &Segment::last, enough, true),
                      edge(samples, &Segment::first_node, enough, false),
                      edge(samples, &Segment::last_node, enough, true)};
  if (whole.first <= whole.last && whole.first_node <= whole.last_node)
    clusters.push_back({whole, paths});
}

// The connected components that enough paths have a share in.
std::vector<Cluster> connect(std::span<const Sample> samples) {
  std::vector<Cluster> clusters;
  if (samples.empty()) return clusters;
  std::array ends{Diagonals{samples, &Segment::first, &Segment::first_node},
                  Diagonals{samples, &Segment::last, &Segment::last_node}};
  std::vector<u8> is_taken(samples.size());
  std::vector<int> members;
  std::vector<Sample> component;
  for (int seed = 0; seed < std::ssize(samples); ++seed) {
    if (std::exchange(is_taken[seed], 1) != 0) continue;
    component.clear();
    for (members = {seed}; !members.empty();) {
      const int own = members.back();
      members.pop_back();
      component.push_back(samples[own]);
      for (Diagonals& end : ends) end.follow(own, is_taken, members);
    }
    summarise(component, clusters);
  }
  return clusters;
}

}  // namespace

std::vector<Segment> cluster(const Segment* segments, int room) {
  std::vector<Sample> samples;
  for (int path = 0; path < kPaths; ++path) {
    for (int k = 0; k < room && segments[path * room + k].last > 0; ++k)
      samples.push_back({segments[path * room + k], path});
  }
  std::vector<Cluster> clusters = connect(samples);
  std::ranges::sort(clusters, {}, [](const Cluster& c) { return std::pair{c.first, c.last}; });
  std::vector<Segment> envelopes;
  for (const Cluster& own : clusters) {
    const auto beats = [&](const Cluster& other) {
      return std::pair{other.paths, &other} > std::pair{own.paths, &own} &&
             overlap_on_target(own, other);
    };
    if (std::ranges::none_of(clusters, beats)) envelopes.push_back(own);
  }
  return envelopes;
}

}  // namespace flowrun::hmm
