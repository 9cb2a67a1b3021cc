#include "kernels/fft/fft_step.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/common/fusion.hpp"
#include "kernels/fft/chirp.hpp"
#include "runtime/device/speeds.hpp"
#include "runtime/plan/map_step.hpp"

namespace flowrun {
namespace {

constexpr int64_t kLargestSmallPrime = 7;

// It computes its input's expression into its workspace, where the library may destroy it.
class FftStep final : public Step {
 public:
  FftStep(const Number& in, const Transform& transform, bool measured_plan)
      : fill_{in}, transform_{transform}, measured_plan_{measured_plan} {
    inputs =
        through_blocks(fill_.inputs, transform.in_count(), Reach::blocks(transform.out_count(), 1));
    granule = transform.out_count();
    reports = fill_.reports;
    // A real transform makes half as many results, but FFTW takes far more than half as long.
    const double shrinkage =
        static_cast<double>(transform.in_count()) / static_cast<double>(granule);
    hints.cost = shrinkage * fill_.hints.cost +
                 std::max(1.0, 0.8 * shrinkage) * std::log2(transform.size) *
                     (transform.has_no_prime_above(kLargestSmallPrime) ? 3 : 15) *
                     (static_cast<double>(transform.in_bytes()) > kSpeeds.cache_bytes ? 3 : 1) *
                     size_of(transform.precision) / 4;
    hints.cuda_start_seconds = 0.03;
    hints.reads_through = true;
  }

  int64_t workspace(int64_t capacity, Place place) const override {
    if (place == Place::cuda)
      return input_bytes(capacity / granule) + cufft_bytes(capacity / granule);
    return input_bytes(cpu_batch()) + cpu_batch() * transform_.out_bytes();
  }

  Kernel cpu_kernel(int64_t) const override {
    return [this, fill = fill_.cpu_kernel(0),
            fft = plan_cpu_fft(transform_, cpu_batch(), measured_plan_)](const Launch& launch) {
      const int64_t batch = cpu_batch();
      const Range all = frames_of(launch);
      u8* spare = launch.work + input_bytes(batch);
      for (int64_t first = all.begin; first < all.end; first += batch) {
        const int64_t count = std::min(batch, all.end - first);
        fill(filling(launch, {first, first + count}));
        std::memset(launch.work + count * transform_.in_bytes(), 0,
                    (batch - count) * transform_.in_bytes());
        u8* out = launch.out.data + (first - all.begin) * transform_.out_bytes();
        const bool fits = count == batch && reinterpret_cast<std::uintptr_t>(out) % 16 == 0;
        fft(launch.work, fits ? out : spare);
        if (!fits) std::memcpy(out, spare, count * transform_.out_bytes());
      }
    };
  }

  std::string cuda_source() const override { return fill_.cuda_source(); }
  void preload() const override { preload_cufft(); }

  // A short last chunk runs the same plan, and what lies past its end is ignored.
  Kernel cuda_kernel(const Module& module, int64_t capacity) const override {
    const int64_t batch = capacity / granule;
    return [this, batch, fill = fill_.cuda_kernel(module, 0),
            fft = plan_cufft(transform_, batch, cufft_bytes(batch))](const Launch& launch) {
      fill(filling(launch, frames_of(launch)));
      fft(launch.work, launch.out.data, launch.work + input_bytes(batch), launch.stream);
    };
  }

 private:
  // Enough to spread a call's cost, and few enough to stay in the first-level cache.
  int64_t cpu_batch() const { return std::max<int64_t>(1, 2048 / transform_.size); }
  int64_t input_bytes(int64_t batch) const {
    return round_up(batch * transform_.in_bytes(), kGpuAlignment);
  }

  // A bound on what cuFFT asks for, which it tells only once there is a GPU. Large prime factors
  // need Bluestein's algorithm.
  int64_t cufft_bytes(int64_t batch) const {
    const int64_t size = transform_.size;
    const int64_t copies = std::has_single_bit(static_cast<u64>(size))         ? 1
                           : transform_.has_no_prime_above(kLargestSmallPrime) ? 2
                                                                               : 8;
    return copies * (batch * bytes_of(transform_.dtype(true), size + 1) + kGpuAlignment);
  }

  Range frames_of(const Launch& launch) const {
    return {launch.out.begin / granule, launch.out.end / granule};
  }

  Launch filling(Launch launch, Range frames) const {
    launch.out = {launch.work, frames.begin * transform_.in_count(),
                  frames.end * transform_.in_count(), 0};
    return launch;
  }

  MapStep fill_;
  Transform transform_;
  bool measured_plan_;
};

}  // namespace

Stream transform_last_axis(Builder& graph, const Stream& in, const Transform& transform) {
  if (graph.site().place == Place::cpu && suits_chirps(transform))
    return by_chirps(graph, in, transform);
  const Stream ready = fusable(graph, in, transform.in_count());
  // Measuring pays for a long stream, and grows slow for a large transform.
  const bool measured_plan =
      graph.lengths().known(in.length).value_or(0) * in.frame_size() >= 1 << 26 &&
      transform.size <= 1 << 16;
  Shape frame = in.frame;
  frame.back() = transform.out_count();
  return graph.step(std::make_shared<FftStep>(ready.value, transform, measured_plan),
                    {transform.out_dtype(), frame, in.length}, ready.fused);
}

}  // namespace flowrun
