// A window is stepped as if it were a whole grid. That is right at the array's own edges, and what
// the other edges spoil stays within the halo, which is dropped.
#include "kernels/common/depth.hpp"
#include "kernels/common/room.hpp"
#include "kernels/stencil/stencil_step.hpp"

namespace flowrun {
namespace {

using Run = GatheredSource::Run;
using stencil::kAxes;

class Windows {
 public:
  // Where one lies along each axis, and which of its cells are its own.
  struct Site {
    Sizes origin;
    Sizes array;
    stencil::Box own;
  };

  Windows(Builder& graph, const Stencil& stencil, const Sizes& window, const Stream& in)
      : first_axis_{stencil.first_axis},
        for_each_frame_{in.frame_size() / stencil.grid.stride(first_axis_)},
        frames_{graph.lengths().eventual(in.length)} {
    for (int axis = 0; axis < kAxes; ++axis) {
      const bool unknown = axis == first_axis_ && !graph.lengths().known(in.length);
      const bool whole = window[axis] >= stencil.grid.size[axis] && !unknown;
      const int64_t halo = whole ? 0 : stencil.steps * stencil.radius[axis];
      cuts_[axis] = {stencil.grid.size[axis], window[axis], halo,
                     halo > 0 && stencil.grid.boundary == stencil::Boundary::wrap};
      if (axis == first_axis_ || !whole) run_axis_ = axis;
      volume_ = times(volume_, window[axis]);
    }
  }

  int64_t volume() const { return volume_; }

  int64_t count(int64_t frames) const {
    int64_t all = 1;
    for (int axis = 0; axis < kAxes; ++axis) all *= cut(axis, frames).count();
    return all;
  }

  Site site(int64_t window) const {
    Site site{};
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      const Cut along = cut(axis, frames_());
      const int64_t k = window % along.count();
      window /= along.count();
      site.origin[axis] = along.origin(k);
      site.array[axis] = along.size;
      site.own.begin[axis] = along.own(k).begin - site.origin[axis];
      site.own.end[axis] = along.own(k).end - site.origin[axis];
    }
    return site;
  }

  // A stream of unknown length may turn out not to fill a window.
  int64_t filled(const Site& site, int axis) const {
    const Cut& along = cuts_[axis];
    return along.wraps ? along.window : std::min(along.window, site.array[axis]);
  }

  // A run lies along the last axis that is cut, and takes in the whole ones after it.
  Run run(int64_t offset, int64_t element_bytes, bool own_only) const {
    const Site where = site(offset / element_bytes / volume_);
    int64_t rest = offset % (volume_ * element_bytes);
    int64_t in_window = volume_ * element_bytes;
    int64_t position = 0;
    for (int axis = 0;; ++axis) {
      in_window /= cuts_[axis].window;
      const int64_t at = rest / in_window;
      rest %= in_window;
      const Range kept = own_only ? Range{where.own.begin[axis], where.own.end[axis]}
                                  : Range{0, filled(where, axis)};
      const auto until = [&](int64_t end) { return (end - at) * in_window - rest; };
      if (at < kept.begin) return {Run::kZeros, until(kept.begin)};
      if (at >= kept.end) return {Run::kZeros, until(cuts_[axis].window)};
      const int64_t size = where.array[axis];
      const int64_t index = scalar::mod(where.origin[axis] + at, size);
      position = position * size + index;
      if (axis == run_axis_)
        return {position * in_window + rest, until(std::min(kept.end, at + size - index))};
    }
  }

 private:
  Cut cut(int axis, int64_t frames) const {
    Cut along = cuts_[axis];
    if (axis == first_axis_) along.size = frames * for_each_frame_;
    return along;
  }

  int first_axis_;
  int64_t for_each_frame_;  // entries of that axis
  std::function<int64_t()> frames_;
  std::array<Cut, kAxes> cuts_{};
  int run_axis_ = 0;
  int64_t volume_ = 1;
};

// Nothing else reads a window, so it serves as the second buffer. An odd number of sweeps then ends
// in the output.
class WindowStep final : public StencilStep {
 public:
  WindowStep(Builder& graph, const Stencil& in_window, std::shared_ptr<const Windows> windows,
             const Stream& in)
      : StencilStep{in_window}, windows_{std::move(windows)} {
    granule = windows_->volume();
    chunking = LargeTiles{kWindowsInFlight};
    inputs = {graph.input(in, Reach::blocks(granule, granule))};
  }

 private:
  Kernel kernel(Sweeper sweeper, Place place, int64_t) const override {
    return [this, sweeper = std::move(sweeper),
            count = fewest_sweeps(place) | 1](const Launch& launch) {
      const Windows::Site site = windows_->site(launch.out.begin / granule);
      stencil::Grid grid = stencil_.grid;
      const int axis = stencil_.first_axis;
      grid.size[axis] = windows_->filled(site, axis);
      const int64_t cells = grid.size[axis] * grid.stride(axis);
      const std::array<Buffer, 2> buffers{
          {{launch.out.data, 0, cells, cells}, {launch.in[0].data, 0, cells, cells}}};
      sweep(sweeper, {buffers[1], {}, grid, site.own, 0}, count, launch.stream,
            [&](const stencil::Box&, int64_t later) { return buffers[later % 2]; });
    };
  }

  std::shared_ptr<const Windows> windows_;
};

}  // namespace

Stream correlate_in_windows(Builder& graph, const Stencil& stencil, const Sizes& window,
                            const Stream& in) {
  const auto windows = std::make_shared<const Windows>(graph, stencil, window, in);
  const auto runs = [&](DType dtype, bool own_only) {
    return [windows, own_only, bytes = bytes_of(dtype, 1)](int64_t offset) {
      return windows->run(offset, bytes, own_only);
    };
  };
  const int length = graph.lengths().derived(in.length, [windows](Extent frames) {
    return Extent{windows->count(frames.count), frames.final};
  });
  const Stream whole = gatherable(graph, in);
  Stencil in_window = stencil;
  std::ranges::copy(window, in_window.grid.size);
  in_window.grid.stream_axis = -1;
  const Stream stepped = on_real_parts(
      graph.gather(whole, runs(graph.origin(whole).dtype, false), {windows->volume()}, length),
      [&](const Stream& part) {
        return graph.step(std::make_shared<WindowStep>(graph, in_window, windows, part),
                          {part.dtype(), part.frame, length});
      });
  return graph.scatter(stepped, runs(stepped.dtype(), true), in.frame, in.length);
}

}  // namespace flowrun
