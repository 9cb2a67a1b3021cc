#include <fftw3.h>
#include <fmt/format.h>

#include <cstdlib>
#include <memory>
#include <mutex>

#include "kernels/fft/transform.hpp"
#include "runtime/base/library.hpp"
#include "runtime/device/code_cache.hpp"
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

CpuFft plan_fftw(const Transform& transform, int64_t batch, bool measured) {
  using Form = Transform::Form;
  using Dims = const fftw_iodim64*;
  const Fftw fftw = open_fftw(transform.precision);
  const fftw_iodim64 one{transform.size, 1, 1};
  const fftw_iodim64 many{batch, transform.in_count(), transform.out_count()};
  const Memory in = allocate_host(batch * transform.in_bytes());
  const Memory out = allocate_host(batch * transform.out_bytes());
  const std::string form = transform.form == Form::from_real ? "dft_r2c"
                           : transform.form == Form::to_real ? "dft_c2r"
                                                             : "dft";
  const auto make_plan = [&](unsigned effort) {
    const unsigned flags = effort | FFTW_DESTROY_INPUT;
    if (form != "dft") {
      return fftw.function<void*(int, Dims, int, Dims, void*, void*, unsigned)>(
          "plan_guru64_" + form)(1, &one, 1, &many, in.get(), out.get(), flags);
    }
    const int sign = transform.form == Form::forward ? FFTW_FORWARD : FFTW_BACKWARD;
    return fftw.function<void*(int, Dims, int, Dims, void*, void*, int, unsigned)>(
        "plan_guru64_dft")(1, &one, 1, &many, in.get(), out.get(), sign, flags);
  };
  const auto destroy = fftw.function<void(void*)>("destroy_plan");

  std::unique_lock lock{planner_mutex};
  if (measured) {
    // The measurement is kept, so later runs start at once and round the same way.
    const std::string key =
        fmt::format("{} {} {} {} {}", fftw.library.symbol<const char*>(fftw.prefix + "version"),
                    fftw.prefix, static_cast<int>(transform.form), transform.size, batch);
    const std::string wisdom = cached_code(key, [&] {
      destroy(make_plan(FFTW_MEASURE));
      const std::unique_ptr<char, void (*)(void*)> text{
          fftw.function<char*()>("export_wisdom_to_string")(), std::free};
      return std::string{text.get()};
    });
    fftw.function<int(const char*)>("import_wisdom_from_string")(wisdom.c_str());
  }
  void* plan = make_plan(measured ? FFTW_MEASURE : FFTW_ESTIMATE);
  lock.unlock();
  if (plan == nullptr)
    throw Error{"FFTW can't plan a transform of size " + std::to_string(transform.size)};
  const std::shared_ptr<void> owner{plan, [destroy](void* done) {
                                      const std::scoped_lock destroying{planner_mutex};
                                      destroy(done);
                                    }};
  return [owner, execute = fftw.function<void(void*, void*, void*)>("execute_" + form)](
             u8* from, u8* to) { execute(owner.get(), from, to); };
}

}  // namespace flowrun
