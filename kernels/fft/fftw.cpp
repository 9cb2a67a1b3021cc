#include <fftw3.h>
#include <fmt/format.h>

#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>

#include "kernels/fft/transform.hpp"
#include "runtime/base/library.hpp"
#include "runtime/base/log.hpp"
#include "runtime/device/code_cache.hpp"
#include "runtime/device/host_memory.hpp"

namespace flowrun {
namespace {

using Form = Transform::Form;

// Keeps our own threads' uses of wisdom apart.
std::mutex planner_mutex;

// The two precisions differ only in their prefix and in what their pointers point to.
struct Fftw {
  Library library;
  std::string prefix;
  bool is_shared;  // with the host program

  template <class Signature>
  Signature* function(const std::string& name) const {
    return library.symbol<Signature*>(prefix + name);
  }
};

bool is_loaded(const std::string& name) {
  return dlopen((name + ".so.3").c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr;
}

// FFTW's planner is one for the whole process, and a host program may use it too. It takes a lock
// only if asked to, and never for its wisdom.
std::optional<Fftw> load_fftw(const OptionalLibrary& threads, const std::string& name,
                              const std::string& prefix) {
  const bool is_shared = is_loaded(name);
  if (!can_load(threads)) return std::nullopt;
  const Library library{threads};
  library.symbol<void (*)()>(prefix + "make_planner_thread_safe")();
  return Fftw{library, prefix, is_shared};
}

const std::optional<Fftw>& open_fftw(Reg precision) {
  if (precision == Reg::f32) {
    static const std::optional<Fftw> kSingle = load_fftw(kFftwSingle, "libfftw3f", "fftwf_");
    return kSingle;
  }
  static const std::optional<Fftw> kDouble = load_fftw(kFftwDouble, "libfftw3", "fftw_");
  return kDouble;
}

// A plan that is under way when the lock is installed doesn't hold it. So where the host has FFTW
// already, that is done as flowrun is loaded, before the host starts its threads.
[[gnu::constructor]] void share_planners() {
  try {
    if (is_loaded("libfftw3f")) open_fftw(Reg::f32);
    if (is_loaded("libfftw3")) open_fftw(Reg::f64);
  } catch (const Error&) {
    // A job that needs it will say what is missing.
  }
}

CpuFft plan_fftw(const Fftw& fftw, const Transform& transform, int64_t batch, bool measured) {
  using Dims = const fftw_iodim64*;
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
  if (measured && !fftw.is_shared) {
    // The measurement is kept, so later runs start at once and round the same way.
    const std::string key =
        fmt::format("{} {} {} {} {}", fftw.library.symbol<const char*>(fftw.prefix + "version"),
                    fftw.prefix, static_cast<int>(transform.form), transform.size, batch);
    const auto measure = [&] {
      destroy(make_plan(FFTW_MEASURE));
      const std::unique_ptr<char, void (*)(void*)> text{
          fftw.function<char*()>("export_wisdom_to_string")(), std::free};
      return std::string{text.get()};
    };
    cached_code("an FFT plan", key, measure, [&](const std::string& wisdom) {
      return fftw.function<int(const char*)>("import_wisdom_from_string")(wisdom.c_str()) != 0;
    });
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

}  // namespace

CpuFft plan_cpu_fft(const Transform& transform, int64_t batch, bool measured) {
  if (const std::optional<Fftw>& fftw = open_fftw(transform.precision))
    return plan_fftw(*fftw, transform, batch, measured);
  log_at(measured ? LogLevel::warn : LogLevel::debug,
         "transforms would be several times faster with FFTW ({})",
         (transform.precision == Reg::f32 ? kFftwSingle : kFftwDouble).how_to_get);
  return plan_kissfft(transform, batch);
}

}  // namespace flowrun
