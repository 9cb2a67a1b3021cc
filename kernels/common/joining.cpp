#include "kernels/common/joining.hpp"

#include "kernels/common/lookup.hpp"
#include "kernels/common/room.hpp"
#include "kernels/common/views.hpp"
#include "runtime/base/strided_copy.hpp"

namespace flowrun {
namespace {

using stencil::Boundary;

// The result is rows that have a run of each input. On axis 0 there is one row, which has no end.
class JoinStep final : public Step {
 public:
  JoinStep(Builder& graph, std::span<const Stream> parts, std::vector<int64_t> starts,
           bool is_one_row)
      : starts_{std::move(starts)}, element_bytes_{bytes_of(parts[0].dtype(), 1)} {
    granule = is_one_row ? 1 : row();
    for (size_t k = 0; k < parts.size(); ++k) {
      inputs.push_back(graph.input(parts[k], is_one_row ? Reach{1, 1, -starts_[k], 1 - starts_[k]}
                                                        : Reach::blocks(row(), width(k))));
    }
    hints.cost = 2;
  }

  Kernel cpu_kernel(int64_t) const override {
    return [this](const Launch& launch) {
      const Buffer& out = launch.out;
      const int64_t first_row = out.begin / row();
      const int64_t rows = ceil_div(out.end, row()) - first_row;
      for (size_t k = 0; k < inputs.size(); ++k) {
        const Buffer& in = launch.in[k];
        const int64_t start = first_row * row() + starts_[k];
        const Range run = Range{out.begin - start, out.end - start}.clamped(width(k));
        if (run.empty()) continue;
        copy_items(out.data + (start + run.begin - out.begin) * element_bytes_,
                   row() * element_bytes_,
                   in.data + (first_row * width(k) + run.begin - in.begin) * element_bytes_,
                   width(k) * element_bytes_, rows, run.size() * element_bytes_);
      }
    };
  }

  std::string cuda_source() const override {
    const int64_t word = std::min<int64_t>(element_bytes_, 4);
    std::string moves;
    for (size_t k = 0; k < inputs.size(); ++k)
      moves += fmt::format("  move<{}L, {}L>(call.in[{}], call.out);\n", starts_[k], width(k), k);
    return fmt::format(R"(
using Word = u{};
constexpr i64 kWords = {}, kRow = {}L;

template <i64 kStart, i64 kWidth>
FLOWRUN_INLINE void move(const Buffer& in, const Buffer& out) {{
  for (i64 k = thread_number(); k < (in.end - in.begin) * kWords; k += thread_count()) {{
    const i64 from = in.begin + k / kWords;
    const i64 to = from / kWidth * kRow + kStart + from % kWidth;
    if (to < out.begin || to >= out.end) continue;
    reinterpret_cast<Word*>(out.data)[(to - out.begin) * kWords + k % kWords] =
        reinterpret_cast<const Word*>(in.data)[k];
  }}
}}

FLOWRUN_KERNEL(join, {}) {{
{}}}
)",
                       8 * word, element_bytes_ / word, row(), inputs.size(), moves);
  }

  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return module.per_element("join");
  }

 private:
  int64_t row() const { return starts_.back(); }
  int64_t width(size_t k) const { return starts_[k + 1] - starts_[k]; }

  std::vector<int64_t> starts_;  // of each run in a row, and the row's end
  int64_t element_bytes_;
};

// A number of the type that holds them all.
Number common_type(std::span<const Stream> inputs) {
  Number common = inputs[0].value;
  for (const Stream& in : inputs.subspan(1)) common = chosen(truth(true), common, in.value);
  return common;
}

int64_t source_of(int64_t position, int64_t size, Boundary boundary) {
  return stencil::Grid{{size, 1, 1}, boundary, -1}.folded(position, 0);
}

// `edge` gives the entries in a range of positions that lies outside the axis.
Stream between_edges(Builder& graph, const Stream& in, int axis, const Halo& halo,
                     const std::function<Stream(Range)>& edge) {
  const int64_t size = in.frame[axis - 1];
  std::vector<Stream> parts;
  if (halo.before > 0) parts.push_back(edge({-halo.before, 0}));
  parts.push_back(in);
  if (halo.after > 0) parts.push_back(edge({size, size + halo.after}));
  return concatenated(graph, parts, axis);
}

Stream between_constants(Builder& graph, const Stream& in, int axis, const Halo& halo,
                         const Number& constant) {
  return between_edges(graph, in, axis, halo, [&](Range positions) {
    Stream edge{constant, in.frame, in.length};
    edge.frame[axis - 1] = positions.size();
    return edge;
  });
}

// For edges that are too wide to be a chunk's halo.
Stream gathered_with_edges(Builder& graph, const Stream& in, const Halo& halo) {
  const Stream whole = gatherable(graph, in);
  const auto runs = [=, frames = graph.lengths().eventual(in.length),
                     bytes = bytes_of(graph.origin(whole).dtype, in.frame_size())](int64_t offset) {
    const int64_t position = offset / bytes - halo.before;
    const int64_t from = source_of(position, frames(), halo.boundary);
    const int64_t count = from == position ? frames() - from : 1;
    return GatheredSource::Run{from * bytes + offset % bytes, count * bytes - offset % bytes};
  };
  return graph.gather(whole, runs, in.frame, graph.lengths().derived(in.length, [=](Extent frames) {
    return Extent{frames.final && frames.count > 0 ? frames.count + halo.frames() : 0,
                  frames.final};
  }));
}

}  // namespace

Stream concatenated(Builder& graph, std::span<const Stream> inputs, int axis) {
  if (inputs.size() == 1) return reshaped(inputs[0], inputs[0].frame, inputs[0].length);
  Lengths& lengths = graph.lengths();
  const Number common = common_type(inputs);
  StreamType type{common.dtype, inputs[0].frame, inputs.back().length};
  const int64_t inner = elements_after(type.frame, axis);
  std::vector<Stream> parts;
  std::vector<int64_t> starts{0};
  for (const Stream& in : inputs) {
    const bool is_last = &in == &inputs.back();
    const int64_t size = axis > 0 ? in.frame[axis - 1] : lengths.guess(in.length);
    const int64_t width = axis == 0 && is_last ? kMaxElements : times(size, inner);
    if (width == 0) continue;
    parts.push_back(in.dtype() == type.dtype ? in : in.with(convert(in.value, type.dtype).number));
    starts.push_back(starts.back() + width);
    if (axis > 0) type.length = lengths.joined(type.length, in.length);
  }
  if (axis > 0) {
    type.frame[axis - 1] = starts.back() / inner;
  } else {
    type.length = lengths.derived(type.length, [before = starts.rbegin()[1] / inner](Extent last) {
      return Extent{before + last.count, last.final};
    });
  }
  Stream out = graph.step(std::make_shared<JoinStep>(graph, parts, starts, axis == 0), type);
  out.value.take_kind_of(common);
  return out;
}

Stream extended(Builder& graph, const Stream& in, int axis, const Halo& halo) {
  if (halo.frames() == 0) return in;
  if (halo.boundary == Boundary::constant) {
    if (axis == 0) return padded(graph, in, 0, halo.before, halo.after);
    return between_constants(graph, in, axis, halo, masked(in, truth(false)).value);
  }
  if (axis > 0) {
    return between_edges(graph, in, axis, halo, [&](Range positions) {
      std::vector<int64_t> entries;
      for (int64_t at = positions.begin; at < positions.end; ++at)
        entries.push_back(source_of(at, in.frame[axis - 1], halo.boundary));
      return taken_within_frames(graph, in, axis, integer_table(graph, entries));
    });
  }
  const bool streams = halo.boundary == Boundary::wrap ||
                       times(halo.frames(), in.frame_size()) <= graph.site().grain.most;
  Stream out = streams ? with_halo(graph, in, halo) : gathered_with_edges(graph, in, halo);
  out.value.take_kind_of(in.value);
  return out;
}

Stream extended(Builder& graph, const Stream& in, int axis, const Halo& halo, const Number& fill) {
  const auto filled = [&](const Expr& is_inside, const Number& inside) {
    Number mixed = chosen(is_inside, inside, fill);
    if (is_inexact(inside.dtype) && !mixed.im) mixed.dtype = inside.dtype;  // 16-bit floats stay so
    return mixed;
  };
  if (axis > 0) return between_constants(graph, in, axis, halo, filled(truth(false), in.value));
  // Ones that are padded likewise show the edges, also before the stream's length is known.
  const Stream ones{Number::data(DType::boolean, truth(true)), in.frame, in.length};
  const Stream out = padded(graph, in, 0, halo.before, halo.after);
  const Stream whole =
      out.with(filled(padded(graph, ones, 0, halo.before, halo.after).value.re, out.value));
  // Only a store rounds to 16-bit floats.
  return is_inexact(in.dtype()) && info(in.dtype()).bits == 16 ? graph.materialize(whole) : whole;
}

}  // namespace flowrun
