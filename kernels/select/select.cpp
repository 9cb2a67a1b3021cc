#include "embedded/select.hpp"

#include <cstring>

#include "kernels/expr/elementwise.hpp"
#include "kernels/ops.hpp"

namespace flowrun {
namespace {

// Copies every frame and advances only past those kept, so there is no branch to mispredict.
template <int64_t kBytes>
int64_t compact_small(u8* out, const u8* in, const b8* mask, int64_t frames) {
  int64_t kept = 0;
  for (int64_t k = 0; k < frames; ++k) {
    std::memcpy(out + kept * kBytes, in + k * kBytes, kBytes);
    kept += mask[k] != 0 ? 1 : 0;
  }
  return kept;
}

int64_t compact(u8* out, const u8* in, const b8* mask, int64_t frames, int64_t bytes) {
  if (bytes == 1) return compact_small<1>(out, in, mask, frames);
  if (bytes == 2) return compact_small<2>(out, in, mask, frames);
  if (bytes == 4) return compact_small<4>(out, in, mask, frames);
  if (bytes == 8) return compact_small<8>(out, in, mask, frames);
  int64_t kept = 0;
  for (int64_t k = 0; k < frames; ++k) {
    if (mask[k] != 0) std::memcpy(out + kept++ * bytes, in + k * bytes, bytes);
  }
  return kept;
}

class SelectStep final : public Step {
 public:
  SelectStep(Builder& graph, const Stream& in, const Stream& mask)
      : element_bytes_{bytes_of(in.dtype(), 1)} {
    granule = in.frame_size();
    inputs = {graph.input(in, {}), graph.input(mask, Reach::blocks(granule, 1))};
    variable = reports = true;
    cost = granule == 1 ? 10 : 2;
  }

  int64_t workspace(int64_t capacity, Place place) const override {
    return place == Place::cuda ? 8 * tiles(capacity) : 0;
  }

  Kernel cpu_kernel(int64_t) const override {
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
            move = module.function("move")](const Launch& launch) {
      const int64_t threads = 32 * tiles(launch.out.end - launch.out.begin);
      count(launch, threads);
      place(launch, 32);
      move(launch, threads);
    };
  }

 private:
  int64_t tile_frames() const { return std::max<int64_t>(1, 2048 / granule); }
  int64_t tiles(int64_t count) const { return ceil_div(count / granule, tile_frames()); }

  int64_t element_bytes_;
};

Stream lower(const Node& node) {
  const Field field = node.args["where"];
  const Stream& in = node.in();
  const Stream mask = apply_formula(node, field, node.inputs, node.input_names, node.position);
  if (in.axis == StreamAxis::absent || mask.axis != in.axis)
    throw InputError{"the first input, whose frames are kept, must be a stream"};
  if (mask.dtype() != DType::boolean)
    field.refuse(fmt::format("must give true or false (bool), not {}; use a comparison",
                             name_of(mask.dtype())));
  if (mask.frame_size() != 1) {
    field.refuse(fmt::format("must give one value for each frame, not {}; use x[0] or a reduce",
                             shape_text(mask.frame)));
  }
  Stream out = node.graph.step(std::make_shared<SelectStep>(node.graph, in, mask),
                               {in.dtype(), in.frame, mask.length});
  out.value.precision = in.value.precision;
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
