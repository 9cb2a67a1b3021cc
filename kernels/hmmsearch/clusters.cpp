#include "kernels/hmmsearch/clusters.hpp"

#include <algorithm>
#include <bitset>
#include <functional>
#include <span>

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

bool linked(const Segment& a, const Segment& b) {
  return overlap_on_target(a, b) &&
         covers_most(std::min(a.last_node, b.last_node) - std::max(a.first_node, b.first_node),
                     a.last_node - a.first_node + 1, b.last_node - b.first_node + 1) &&
         (std::abs(a.first - a.first_node - b.first + b.first_node) <= 4 ||
          std::abs(a.last - a.last_node - b.last + b.last_node) <= 4);
}

// The outermost value that enough samples share, or else the commonest.
int edge(std::span<const Sample> samples, i32 Segment::* field, int enough, bool largest) {
  std::vector<int> values;
  for (const Sample& sample : samples) values.push_back(sample.*field);
  std::ranges::sort(values);
  int found = 0;
  int commonest = 0;
  std::ptrdiff_t most = 0;
  for (auto run = values.begin(); run != values.end();) {
    const auto end = std::upper_bound(run, values.end(), *run);
    if (end - run >= enough && (largest || found == 0)) found = *run;
    if (end - run > most) commonest = *run;
    most = std::max(most, end - run);
    run = end;
  }
  return found > 0 ? found : commonest;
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

// Grows each connected component at the front of the samples that are left.
void connect(std::span<Sample> left, std::vector<Cluster>& clusters) {
  while (!left.empty()) {
    auto end = left.begin() + 1;
    for (auto member = left.begin(); member != end; ++member)
      end = std::partition(end, left.end(), [&](const Sample& s) { return linked(*member, s); });
    summarise({left.begin(), end}, clusters);
    left = {end, left.end()};
  }
}

}  // namespace

std::vector<Segment> cluster(const Segment* segments, int room) {
  std::vector<Sample> samples;
  for (int path = 0; path < kPaths; ++path) {
    for (int k = 0; k < room && segments[path * room + k].last > 0; ++k)
      samples.push_back({segments[path * room + k], path});
  }
  // A link needs the middle of the shorter segment to lie in the longer, so none crosses a gap that
  // no segment spans while reaching another's middle. Such gaps split a long region's work.
  const auto middle = [](const Segment& s) { return (s.first + s.last) / 2; };
  std::ranges::sort(samples, {}, middle);
  std::vector<int> earliest(samples.size() + 1, std::numeric_limits<int>::max());
  for (size_t k = samples.size(); k-- > 0;)
    earliest[k] = std::min(earliest[k + 1], samples[k].first);
  std::vector<Cluster> clusters;
  int latest = 0;
  for (size_t begin = 0, k = 0; k < samples.size(); ++k) {
    latest = std::max(latest, samples[k].last);
    if (k + 1 < samples.size() &&
        (latest >= middle(samples[k + 1]) || earliest[k + 1] <= middle(samples[k]))) {
      continue;
    }
    connect(std::span{samples}.subspan(begin, k + 1 - begin), clusters);
    begin = k + 1;
  }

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
