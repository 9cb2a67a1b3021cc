#include "kernels/common/halo.hpp"
#include "kernels/common/views.hpp"
#include "kernels/stencil/stencil_step.hpp"

namespace flowrun {
namespace {

// The sweeps before the last alternate between the halves of the workspace.
class BandStep final : public StencilStep {
 public:
  BandStep(Builder& graph, const Stencil& stencil, const Stream& in) : StencilStep{stencil} {
    granule = stencil.grid.stride(stencil.first_axis);
    halo_ = times(stencil.steps * stencil.radius[stencil.first_axis], granule);
    inputs = {graph.input(in, {granule, granule, -halo_, granule + halo_})};
    const std::optional<int64_t> frames = graph.lengths().known(in.length);
    most_elements_ = frames ? *frames * in.frame_size() : kMaxElements;
  }

  int64_t workspace(int64_t capacity, Place place) const override {
    return std::min<int64_t>(fewest_sweeps(place) - 1, 2) * half_bytes(capacity);
  }

 private:
  int64_t half_bytes(int64_t capacity) const {
    return round_up(std::min(capacity + 2 * halo_, most_elements_) * size_of(stencil_.type), 256);
  }

  Kernel kernel(Sweeper sweeper, Place place, int64_t capacity) const override {
    return [this, sweeper = std::move(sweeper), count = fewest_sweeps(place),
            half = half_bytes(capacity)](const Launch& launch) {
      const int axis = stencil_.first_axis;
      stencil::Sweep job{launch.in[0], {}, stencil_.grid, {}, 0};
      job.grid.size[axis] = launch.in[0].total / granule;
      std::ranges::copy(job.grid.size, job.box.end);
      job.box.begin[axis] = launch.out.begin / granule;
      job.box.end[axis] = launch.out.end / granule;
      sweep(sweeper, job, count, launch.stream, [&](const stencil::Box& box, int64_t later) {
        return later == 0 ? launch.out
                          : Buffer{launch.work + (later - 1) % 2 * half, box.begin[axis] * granule,
                                   box.end[axis] * granule, launch.out.total};
      });
    };
  }

  int64_t halo_;  // elements on each side
  int64_t most_elements_;
};

}  // namespace

Stream on_real_parts(const Stream& in, const std::function<Stream(const Stream&)>& operation) {
  const Number number = to_float(in.value);
  return by_parts(in.dtype() == number.dtype ? in : in.with(number), operation);
}

Stream correlate_in_bands(Builder& graph, const Stencil& stencil, const Stream& in) {
  const auto apply = [&](const Stream& array) {
    return on_real_parts(array, [&](const Stream& part) {
      return graph.step(std::make_shared<BandStep>(graph, stencil, part),
                        {part.dtype(), part.frame, part.length});
    });
  };
  const int64_t margin = stencil.steps * stencil.radius[stencil.first_axis];
  if (stencil.grid.boundary != stencil::Boundary::wrap || margin == 0) return apply(in);

  // The stream is extended with its own other end, far enough that the new ends spoil nothing.
  const Stream extended = with_halo(graph, in, {margin, margin, stencil::Boundary::wrap});
  Access middle = Access::dense(in.frame);
  middle.offset = times(margin, in.frame_size());
  return graph.view(apply(extended), middle, in.length);
}

}  // namespace flowrun
