#include <fftw3.h>

#include <memory>
#include <mutex>

#include "kernels/fft/transform.hpp"
#include "runtime/base/library.hpp"
#include "runtime/device/host_memory.hpp"

namespace flowrun {
namespace {

// FFTW's planner is not thread-safe.
std::mutex planner_mutex;

// The two precisions differ only in their prefix and in what their pointers point to.
struct Fftw {
  Library library;
  std::string prefix;

  template <class Signature>
  Signature* function(const std::string& name) const {
    return library.symbol<Signature*>(prefix + name);
  }
};

Fftw open_fftw(Reg precision) {
  const bool single = precision == Reg::f32;
  return {Library{{single ? "libfftw3f.so.3" : "libfftw3.so.3"},
                  "install FFTW (libfftw3-single3 and libfftw3-double3 on Debian)"},
          single ? "fftwf_" : "fftw_"};
}

}  // namespace

CpuFft plan_fftw(const Transform& transform, int64_t batch) {
  using Form = Transform::Form;
  using Dims = const fftw_iodim64*;
  const Fftw fftw = open_fftw(transform.precision);
  const fftw_iodim64 one{transform.size, 1, 1};
  const fftw_iodim64 many{batch, transform.in_count(), transform.out_count()};
  // An estimated plan is the same in every run, and touches neither array.
  const unsigned flags = FFTW_ESTIMATE | FFTW_DESTROY_INPUT;
  const Memory in = allocate_host(batch * transform.in_bytes());
  const Memory out = allocate_host(batch * transform.out_bytes());
  const std::string form = transform.form == Form::from_real ? "dft_r2c"
                           : transform.form == Form::to_real ? "dft_c2r"
                                                             : "dft";

  std::unique_lock lock{planner_mutex};
  void* plan = nullptr;
  if (form == "dft") {
    const int sign = transform.form == Form::forward ? FFTW_FORWARD : FFTW_BACKWARD;
    plan = fftw.function<void*(int, Dims, int, Dims, void*, void*, int, unsigned)>(
        "plan_guru64_dft")(1, &one, 1, &many, in.get(), out.get(), sign, flags);
  } else {
    plan = fftw.function<void*(int, Dims, int, Dims, void*, void*, unsigned)>(
        "plan_guru64_" + form)(1, &one, 1, &many, in.get(), out.get(), flags);
  }
  lock.unlock();
  if (plan == nullptr)
    throw Error{"FFTW can't plan a transform of size " + std::to_string(transform.size)};
  const std::shared_ptr<void> owner{
      plan, [destroy = fftw.function<void(void*)>("destroy_plan")](void* done) {
        const std::scoped_lock destroying{planner_mutex};
        destroy(done);
      }};
  return [owner, execute = fftw.function<void(void*, void*, void*)>("execute_" + form)](
             u8* from, u8* to) { execute(owner.get(), from, to); };
}

}  // namespace flowrun
