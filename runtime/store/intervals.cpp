#include "runtime/store/intervals.hpp"

#include <cmath>

namespace flowrun {

std::vector<int64_t> Intervals::edges(std::vector<int64_t> sample) const {
  if (design == Design::none || design == Design::listed) return listed;
  std::ranges::sort(sample);
  const double least = std::max(1.0, static_cast<double>(sample.front()));
  const double most = std::max(least, static_cast<double>(sample.back()));
  std::vector<int64_t> found;
  for (int k = 1; k < count; ++k) {
    const double share = static_cast<double>(k) / count;
    const double spaced = design == Design::uniform ? std::lerp(least, most, share)
                                                    : least * std::pow(most / least, share);
    found.push_back(design == Design::quantile ? sample[k * sample.size() / count]
                                               : std::llround(spaced));
  }
  return found;
}

}  // namespace flowrun
