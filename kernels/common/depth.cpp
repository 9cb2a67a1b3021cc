#include "kernels/common/depth.hpp"

#include <cmath>
#include <limits>

#include "kernels/common/room.hpp"
#include "runtime/device/speeds.hpp"

namespace flowrun {
namespace {

constexpr int64_t kMostPasses = 1024;

double real(int64_t count) { return static_cast<double>(count); }

// Tries windows of all proportions, for one depth after another.
class Search {
 public:
  Search(const Builder::Site& site, const DeepProblem& problem)
      : problem_{problem},
        on_gpu_{site.place == Place::cuda},
        sharers_{real(site.grain.sharers)},
        room_{room_for_tiles(site, 0.5) / kWindowsInFlight / problem.held_bytes},
        cuts_(problem.axes.size()) {
    for (const DeepProblem::Axis& axis : problem.axes) bytes_ *= real(axis.size);
    spills_to_disk_ = 2.5 * bytes_ > real(site.grain.room.host);
  }

  Depth best() {
    for (int64_t passes = 1; passes <= std::min(problem_.steps, kMostPasses);
         passes += ceil_div(passes, 8)) {
      depth_ = ceil_div(problem_.steps, passes);
      if (between_passes() > least_) break;
      try_axis(std::ssize(cuts_) - 1, room_);
    }
    return best_.window.empty() ? smallest() : best_;
  }

 private:
  int64_t passes() const { return ceil_div(problem_.steps, depth_); }

  double between_passes() const {
    return real(passes() - 1) *
           (kSpeeds.pass_seconds +
            bytes_ / (spills_to_disk_ ? kSpeeds.disk_spilled_bytes : kSpeeds.spilled_bytes));
  }

  // The last axis comes first, and leaves the others what room it doesn't take.
  void try_axis(int64_t k, int64_t room) {
    if (k < 0) return weigh();
    const auto [size, radius, known] = problem_.axes[k];
    const int64_t halo = depth_ * radius;
    if (known && size <= room) {
      cuts_[k] = {size, size, 0, false};
      try_axis(k - 1, room / size);
    }
    const int64_t between = size + (problem_.wraps ? 0 : -2 * halo);
    const int64_t longest = std::min(room - 2 * halo, known ? size - 2 * halo - 1 : size + halo);
    const int64_t shortest = std::max<int64_t>({1, halo / 4, longest / 4096});
    for (int64_t stride = longest; stride >= shortest; stride -= ceil_div(stride, 8)) {
      if (known) stride = ceil_div(between, ceil_div(between, stride));
      cuts_[k] = {size, stride + 2 * halo, halo, problem_.wraps && halo > 0};
      try_axis(k - 1, room / cuts_[k].window);
      // Only the last two axes that are cut are worth a fine search.
      if (k + 2 < std::ssize(cuts_)) stride /= 2;
    }
  }

  // One window moves while another is computed, but for the first and the last.
  void weigh() {
    double windows = 1;
    double held = 1;
    double computed = 1;
    double runs = 0;
    for (const Cut& cut : cuts_) {
      const double count = real(cut.count());
      if (count > 1) runs = held;
      windows *= count;
      held *= real(cut.window);
      computed *= real(cut.size) / count + real(cut.halo) * (cut.wraps ? 1 : 1 - 1 / count);
    }
    const double run_bytes = spills_to_disk_ && passes() > 1 ? kRunOnADisk : problem_.run_bytes;
    const double moving =
        (held * real(problem_.cell_bytes) + runs * run_bytes) / kSpeeds.window_bytes;
    const double computing = real(depth_) * (computed * problem_.cell_seconds +
                                             (on_gpu_ ? kSpeeds.gpu_step_seconds : 0));
    const double window =
        kSpeeds.window_seconds +
        (on_gpu_ ? std::max(moving, computing) + 0.1 * moving : moving + computing);
    const double seconds =
        real(passes()) * (std::ceil(windows / sharers_) * window + 2 * moving) + between_passes();
    if (seconds >= least_) return;
    least_ = seconds;
    best_ = {depth_, {}};
    for (const Cut& cut : cuts_) best_.window.push_back(cut.window);
  }

  Depth smallest() const {
    Depth depth{ceil_div(problem_.steps, kMostPasses), {}};
    for (const auto& [size, radius, known] : problem_.axes) {
      const int64_t window = 3 * depth.steps * radius + 1;
      depth.window.push_back(known ? std::min(size, window) : window);
    }
    return depth;
  }

  const DeepProblem& problem_;
  bool on_gpu_;
  double sharers_;
  int64_t room_;  // cells in a window
  double bytes_ = real(problem_.cell_bytes);
  bool spills_to_disk_;
  int64_t depth_ = 0;
  std::vector<Cut> cuts_;
  Depth best_{};
  double least_ = std::numeric_limits<double>::infinity();
};

}  // namespace

Depth choose_depth(const Builder::Site& site, const DeepProblem& problem) {
  return Search{site, problem}.best();
}

}  // namespace flowrun
