#include "runtime/plan/map_step.hpp"

#include <array>
#include <numeric>

#include "runtime/expr/evaluator.hpp"

namespace flowrun {
namespace {

Expr as_stored(const Expr& part, DType dtype) {
  return part ? cast(part, register_of(dtype)) : part;
}

}  // namespace

MapStep::MapStep(const Number& value, const Expr& clipped)
    : program_{std::array{as_stored(value.re, value.dtype), as_stored(value.im, value.dtype),
                          clipped}},
      dtype_{value.dtype},
      counts_clips_{clipped} {
  inputs = program_.inputs;
  hints.cost = program_.cost() + 2 * parts_of(dtype_);
  hints.reads_through = true;
  reports = counts_clips_ || program_.can_overflow();
}

Kernel MapStep::cpu_kernel(int64_t) const {
  return [program = CpuProgram{program_}, dtype = dtype_,
          counts = counts_clips_](const Launch& launch) {
    Evaluator evaluator{program, launch.in};
    const Buffer& out = launch.out;
    const int64_t piece = counts ? CpuProgram::kTile : out.end - out.begin;
    for (int64_t first = out.begin; first < out.end; first += piece) {
      const int64_t count = std::min(piece, out.end - first);
      evaluator.store(first, count, dtype, out.data + bytes_of(dtype, first - out.begin));
      if (!counts) continue;
      const auto* clipped = static_cast<const b8*>(evaluator.result(parts_of(dtype)));
      const int64_t seen = std::clamp<int64_t>(launch.fresh - first, 0, count);
      launch.status->clipped += std::accumulate(clipped + seen, clipped + count, std::uint16_t{0});
    }
    if (evaluator.overflow() != 0) launch.status->overflow = evaluator.overflow();
  };
}

std::string MapStep::cuda_source() const {
  const int parts = parts_of(dtype_);
  std::string declarations;
  std::string arguments;
  std::string uses;
  for (int k = 0; k < std::ssize(program_.results); ++k) {
    declarations += fmt::format("{} r{}; ", name_of(program_.type(k)), k);
    arguments += fmt::format(", r{}", k);
    uses +=
        k == parts
            ? fmt::format("clipped += r{} && i >= call.fresh; ", k)
            : fmt::format(
                  "codec::store<codec::{}>(call.out.data, (i - call.out.begin) * {} + {}, r{}); ",
                  name_of(codec_of(dtype_)), parts, k, k);
  }
  return program_.cuda_function() + fmt::format(R"(
FLOWRUN_KERNEL(map, {}, kScalars) {{
  u64 overflow = 0;
  u32 clipped = 0;
  for (i64 i = call.out.begin + thread_number(); i < call.out.end; i += thread_count()) {{
    {}
    evaluate(call, i, overflow{});
    {}
  }}
  if (overflow != 0) call.status->overflow = overflow;
  if (clipped != 0) atomicAdd(&call.status->clipped, 1ULL * clipped);
}}
)",
                                                inputs.size(), declarations, arguments, uses);
}

Kernel MapStep::cuda_kernel(const Module& module, int64_t) const {
  return module.per_element("map", program_.scalars);
}

}  // namespace flowrun
