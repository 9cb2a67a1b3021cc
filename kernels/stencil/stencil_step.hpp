#pragma once

#include "kernels/stencil/stencil.hpp"
#include "runtime/device/pacer.hpp"
#include "runtime/device/speeds.hpp"
#include "runtime/plan/builder.hpp"

namespace flowrun {

// A step that sweeps on either device. It says only which boxes, and between which buffers.
class StencilStep : public Step {
 public:
  explicit StencilStep(Stencil stencil) : stencil_{std::move(stencil)} {
    hints.cost = static_cast<double>(stencil_.steps) *
                 (2 + static_cast<double>(std::ssize(stencil_.taps) * size_of(stencil_.type)) / 8);
  }

  Kernel cpu_kernel(int64_t capacity) const override {
    return kernel(cpu_.sweeper(stencil_), Place::cpu, capacity);
  }
  std::string cuda_source() const override { return cuda_.source(stencil_); }
  Kernel cuda_kernel(const Module& module, int64_t capacity) const override {
    return kernel(cuda_.sweeper(stencil_, module), Place::cuda, capacity);
  }

 protected:
  virtual Kernel kernel(Sweeper sweeper, Place place, int64_t capacity) const = 0;

  int64_t fewest_sweeps(Place place) const {
    return ceil_div(stencil_.steps, place == Place::cpu ? cpu_.most_steps() : cuda_.most_steps());
  }

  // Shares the steps among `count` sweeps. Each also makes the halo that the later ones read, in
  // the buffer that `target` gives for its box and the number of sweeps after it.
  template <class Target>
  void sweep(const Sweeper& sweeper, stencil::Sweep job, int64_t count, void* stream,
             Target target) const {
    const stencil::Box wanted = job.box;
    Pacer pacer{stream};
    for (int64_t left = stencil_.steps; count > 0; --count) {
      job.steps = static_cast<int>(ceil_div(left, count));
      left -= job.steps;
      job.box = stencil_.grown(wanted, job.grid, left);
      job.to = target(job.box, count - 1);
      sweeper(job, stream);
      pacer.launched(seconds_on_a_gpu(job));
      job.from = job.to;
    }
  }

  Stencil stencil_;

 private:
  double seconds_on_a_gpu(const stencil::Sweep& job) const {
    double additions = hints.cost * job.steps / static_cast<double>(stencil_.steps);
    for (int axis = 0; axis < stencil::kAxes; ++axis)
      additions *= static_cast<double>(job.box.end[axis] - job.box.begin[axis]);
    return additions / kSpeeds.gpu_stencil_additions;
  }

  CpuSweeps cpu_{stencil_};
  CudaSweeps cuda_{stencil_};
};

// All the steps in one pass, over chunks of whole frames.
Stream correlate_in_bands(Builder& graph, const Stencil& stencil, const Stream& in);

// One pass over windows of the given sizes, which are cut from the array along any of its axes.
Stream correlate_in_windows(Builder& graph, const Stencil& stencil, const Sizes& window,
                            const Stream& in);

// Applies a step to each part of a stream, as floats.
Stream on_real_parts(const Stream& in, const std::function<Stream(const Stream&)>& operation);

}  // namespace flowrun
