#include "kernels/common/halo.hpp"

#include <cstring>

#include "embedded/grid.hpp"

namespace flowrun {
namespace {

class ExtendStep final : public Step {
 public:
  ExtendStep(Builder& graph, const Stream& in, const Halo& halo)
      : before_{halo.before}, element_bytes_{bytes_of(in.dtype(), 1)}, boundary_{halo.boundary} {
    granule = in.frame_size();
    // A reflection lies as far inside the edge as its frame lies outside.
    inputs = {graph.input(in, {granule, granule, -times(halo.before + 2 * halo.after, granule),
                               times(halo.before + 1, granule)})};
  }

  Kernel cpu_kernel(int64_t) const override {
    return [this](const Launch& launch) {
      const Buffer& in = launch.in[0];
      const stencil::Grid grid{{in.total / granule, 1, 1}, boundary_, 0};
      const int64_t frame_bytes = granule * element_bytes_;
      const int64_t end = launch.out.end / granule - before_;
      u8* to = launch.out.data;
      for (int64_t frame = launch.out.begin / granule - before_; frame < end;) {
        const int64_t from = grid.folded(frame, 0);
        const int64_t count = from == frame && from >= 0 ? std::min(end, grid.size[0]) - frame : 1;
        if (from < 0) {
          std::memset(to, 0, frame_bytes);
        } else {
          std::memcpy(to, in.data + (from * granule - in.begin) * element_bytes_,
                      count * frame_bytes);
        }
        to += count * frame_bytes;
        frame += count;
      }
    };
  }

  std::string cuda_source() const override {
    const int64_t word = std::min<int64_t>(element_bytes_, 4);
    return embedded::grid + fmt::format(R"(
FLOWRUN_KERNEL(extend, 1) {{
  using Word = u{};
  constexpr i64 kWords = {}, kFrameSize = {}, kBefore = {}, kFrameWords = kWords * kFrameSize;
  const Buffer in = call.in[0];
  const stencil::Grid grid{{{{in.total / kFrameSize, 1, 1}}, stencil::Boundary({}), 0}};
  const i64 first = call.out.begin * kWords;
  for (i64 i = first + thread_number(); i < call.out.end * kWords; i += thread_count()) {{
    const i64 from = grid.folded(i / kFrameWords - kBefore, 0);
    reinterpret_cast<Word*>(call.out.data)[i - first] = from < 0 ? 0 :
        reinterpret_cast<Word*>(in.data)[from * kFrameWords + i % kFrameWords - in.begin * kWords];
  }}
}}
)",
                                        8 * word, element_bytes_ / word, granule, before_,
                                        static_cast<int>(boundary_));
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return module.per_element("extend");
  }

 private:
  int64_t before_;
  int64_t element_bytes_;
  stencil::Boundary boundary_;
};

}  // namespace

Halo halo_sides(const Args& args) {
  if (!args.has("halo")) return {};
  const Shape sides = args["halo"].integers(0);
  if (sides.size() != 2) args["halo"].refuse("expected [before, after]");
  return {sides[0], sides[1]};
}

Key boundary_key() {
  return {"boundary",
          Key::Takes::choice,
          "What lies beyond the edges; `constant` is zero.",
          "reflect",
          false,
          {"reflect", "constant", "nearest", "wrap"}};
}

// The choices are in the order of the enum.
stencil::Boundary boundary_of(const Args& args) {
  const std::vector<std::string> names = boundary_key().choices;
  return static_cast<stencil::Boundary>(std::ranges::find(names, args["boundary"].text()) -
                                        names.begin());
}

Key steps_key(std::string help) { return {"steps", Key::Takes::integer, std::move(help), "1"}; }

int64_t steps_of(const Args& args) { return args["steps"].integer(1, 1'000'000); }

Stream with_halo(Builder& graph, const Stream& in, const Halo& halo) {
  if (halo.frames() == 0) return in;
  const bool wraps = halo.boundary == stencil::Boundary::wrap;
  const int length = graph.lengths().derived(in.length, [=](Extent frames) {
    if (frames.count == 0 || (wraps && !frames.final)) return Extent{0, frames.final};
    return Extent{frames.count + halo.before + (frames.final ? halo.after : 0), frames.final};
  });
  if (wraps) return graph.pick(in, [=](int64_t) { return -halo.before; }, 1, true, length);
  return graph.step(std::make_shared<ExtendStep>(graph, in, halo), {in.dtype(), in.frame, length});
}

}  // namespace flowrun
