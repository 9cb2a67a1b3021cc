#include "runtime/engine/spread.hpp"

#include <numeric>

#include "runtime/base/parallel.hpp"
#include "runtime/base/scratch.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {

Kernel spread_kernel(const Value& value, int64_t capacity) {
  const Step& step = *value.step;
  const int64_t piece = round_up(256 * KiB, std::lcm(step.granule, per_byte(value.dtype)));
  const int64_t workspace = step.workspace(piece, Place::cpu);
  const bool divides = step.bulky == 0 && !step.variable && step.calls == Calls::pure;
  if (!divides || piece >= capacity || workspace > 4 * MiB) return step.cpu_kernel(capacity);

  return [=, dtype = value.dtype, kernel = step.cpu_kernel(piece)](const Launch& whole) {
    std::mutex mutex;
    in_parallel(whole.out.end - whole.out.begin, piece, [&](Range part) {
      const Scratch<u8> work(workspace);
      Status status{};
      Launch launch = whole;
      launch.out = {whole.out.data + bytes_of(dtype, part.begin), whole.out.begin + part.begin,
                    whole.out.begin + part.end, whole.out.total};
      launch.work = work.data();
      launch.status = &status;
      kernel(launch);
      if (whole.status == nullptr) return;
      const std::scoped_lock lock{mutex};
      whole.status->clipped += status.clipped;
      whole.status->overflow |= status.overflow;
    });
  };
}

}  // namespace flowrun
