#include "embedded/select.hpp"

#include <cstring>

#include "kernels/common/records.hpp"
#include "kernels/common/views.hpp"
#include "kernels/expr/elementwise.hpp"
#include "kernels/ops.hpp"
#include "kernels/select/compact.hpp"
#include "runtime/expr/evaluator.hpp"

namespace flowrun {
namespace {

class SelectStep final : public Step {
 public:
  // If it is `lazy`, it computes its input itself, and only around the frames that are kept.
  SelectStep(Builder& graph, const Stream& in, const Stream& mask, bool lazy)
      : dtype_{in.dtype()}, element_bytes_{bytes_of(dtype_, 1)} {
    granule = in.frame_size();
    const auto as_stored = [&](const Expr& part) {
      return part ? cast(part, register_of(dtype_)) : part;
    };
    if (lazy) program_.emplace(std::array{as_stored(in.value.re), as_stored(in.value.im)});
    inputs = lazy ? program_->inputs : std::vector{graph.input(in, {})};
    inputs.push_back(graph.input(mask, Reach::blocks(granule, 1)));
    variable = reports = true;
    hints.cost = lazy ? 1 : 3;
    // The room for a wide result would make chunks small, though little of it is used.
    constexpr int64_t kFramesWorthAChunk = 1 << 17;
    if (lazy && granule * element_bytes_ <= 32) hints.worthwhile = kFramesWorthAChunk * granule;
  }

  int64_t workspace(int64_t capacity, Place place) const override {
    return place == Place::cuda
               ? round_up(8 * tiles(capacity), 16) + round_up(capacity * element_bytes_, 16)
           : program_ ? lazy_frames() * granule * element_bytes_
                      : 0;
  }

  Kernel cpu_kernel(int64_t) const override {
    if (program_) return std::bind_front(&SelectStep::select_lazily, this, CpuProgram{*program_});
    return [this](const Launch& launch) {
      const Buffer& out = launch.out;
      const u8* in = launch.in[0].data + (out.begin - launch.in[0].begin) * element_bytes_;
      launch.status->produced =
          granule * compact(out.data, in, launch.in[1].at<b8>(out.begin / granule),
                            (out.end - out.begin) / granule, granule * element_bytes_);
    };
  }

  std::string cuda_source() const override {
    const int64_t word = std::min<int64_t>(element_bytes_ == 8 ? 4 : element_bytes_,
                                           8);  // complex64 is aligned to 4
    return fmt::format(
               "using Word = u{};\nconstexpr i64 kWords = {}, kFrameSize = {};\nconstexpr int "
               "kTile = {};\n",
               8 * word, granule * element_bytes_ / word, granule, tile_frames()) +
           embedded::select;
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return [this, count = module.function("count"), place = module.function("place"),
            move = module.function("move"), send = module.function("send")](const Launch& launch) {
      constexpr int64_t kThreadsThatFillTheBus = 1 << 14;
      const int64_t size = launch.out.end - launch.out.begin;
      const int64_t threads = 32 * tiles(size);
      count(launch, threads);
      place(launch, 32);
      move(launch, tile_frames() == 1 ? size : threads);
      send(launch, kThreadsThatFillTheBus);
    };
  }

 private:
  int64_t tile_frames() const { return std::max<int64_t>(1, 2048 / granule); }
  int64_t tiles(int64_t count) const { return ceil_div(count / granule, tile_frames()); }
  int64_t lazy_frames() const { return std::max<int64_t>(1, 512 / granule); }

  void select_lazily(const CpuProgram& program, const Launch& launch) const {
    Evaluator values{program, launch.in};
    const int64_t frame_bytes = granule * element_bytes_;
    const b8* mask = launch.in.back().at<b8>(0);
    const int64_t end = launch.out.end / granule;
    int64_t kept = 0;
    for (int64_t first = launch.out.begin / granule; first < end;) {
      const auto* next = static_cast<const b8*>(std::memchr(mask + first, 1, end - first));
      if (next == nullptr) break;
      first = next - mask;
      int64_t count = std::min(lazy_frames(), end - first);
      count = static_cast<const b8*>(memrchr(next, 1, count)) - next + 1;
      values.store(first * granule, count * granule, dtype_, launch.work);
      kept += compact(launch.out.data + kept * frame_bytes, launch.work, next, count, frame_bytes);
      first += count;
    }
    launch.status->produced = kept * granule;
  }

  DType dtype_;
  int64_t element_bytes_;
  std::optional<Program> program_;
};

Stream selected(Builder& graph, const Stream& in, const Stream& mask) {
  // An overflow must be found wherever it is.
  const bool lazy = graph.site().place == Place::cpu && in.backing < 0 &&
                    !Program{std::array{in.value.re, in.value.im}}.can_overflow();
  Stream out = graph.step(std::make_shared<SelectStep>(graph, in, mask, lazy),
                          {in.dtype(), in.frame, mask.length}, lazy ? in.fused : std::set<int>{});
  out.value.take_kind_of(in.value);
  return out;
}

// If the first input has no stream axis, it lends its first, and so do the others that have it.
std::vector<Stream> streams_of(const Node& node) {
  std::vector<Stream> inputs = node.inputs;
  if (node.in().axis != StreamAxis::absent || node.in().frame.empty()) return inputs;
  for (Stream& in : inputs) {
    if (in.axis == StreamAxis::absent && !in.frame.empty() && in.frame[0] == node.in().frame[0])
      in = as_stream(node.graph, in);
  }
  return inputs;
}

Stream lower(const Node& node) {
  const Field field = node.args["where"];
  const std::vector<Stream> inputs = streams_of(node);
  const Stream& in = inputs[0];
  if (in.axis == StreamAxis::absent) throw InputError{"a scalar has no frames to select"};
  const Stream mask = apply_formula(node, field, inputs, node.input_names, node.position);
  if (mask.axis != in.axis)
    throw InputError{"the first input, whose frames are kept, must be a stream"};
  if (mask.dtype() != DType::boolean)
    field.refuse(fmt::format("must give true or false (bool), not {}; use a comparison",
                             name_of(mask.dtype())));
  if (mask.frame_size() != 1) {
    field.refuse(fmt::format("must give one value for each frame, not {}; use x[0] or a reduce",
                             shape_text(mask.frame)));
  }
  Stream out = moving_frames(
      node.graph, in, [&](const Stream& frames) { return selected(node.graph, frames, mask); });
  node.keep_axes();
  node.result_meta.keep_quantity(node.in().meta);
  node.result_meta.set_axis(0, {.dimension = {node.in().meta.axis(0).dimension.name}});
  node.result_meta.forget_start();
  return out;
}

}  // namespace

OpSpec select_op() {
  return {"select",
          "`x[where]`: the frames for which a test holds. With several inputs, those of the first "
          "are kept.",
          Arity::several,
          {{"where", Takes::text, "An expression that gives one truth value for each frame.", "",
            true}},
          lower};
}

}  // namespace flowrun
