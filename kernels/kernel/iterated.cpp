#include "kernels/kernel/iterated.hpp"

#include <cstring>

#include "kernels/common/depth.hpp"
#include "kernels/common/room.hpp"
#include "runtime/base/parallel.hpp"
#include "runtime/device/pacer.hpp"
#include "runtime/device/speeds.hpp"

namespace flowrun {
namespace {

// As the driver's flowrun_copy takes it: frames from `from`, `step` apart, or zeros if it is null.
struct FrameCopy {
  u8* to;
  const u8* from;
  int64_t count;
  int64_t step;
};
using Copier = std::function<void(FrameCopy, void* stream)>;

struct PassShape {
  int64_t steps;
  int64_t radius;
  stencil::Boundary boundary;
  int64_t frames = 0;  // in a chunk, if that isn't left to the planner
  bool whole = false;  // those are all that there are

  // A chunk of a stream that wraps simply goes on past its ends.
  bool continues() const { return boundary == stencil::Boundary::wrap && !whole; }
  // The frames before and after the stream that the inputs hold.
  int64_t extension() const { return continues() ? steps * radius : radius; }
};

// Each step but the last also makes the halo that the next one reads, in the workspace.
class IteratedStep final : public Step {
 public:
  IteratedStep(std::shared_ptr<const UserStep> once, const PassShape& shape, int length)
      : once_{std::move(once)},
        shape_{shape},
        frame_size_{once_->granule},
        frame_bytes_{bytes_of(once_->result().dtype, frame_size_)} {
    const int64_t frames = std::max<int64_t>(1, shape.frames);
    const int64_t halo = shape.whole ? shape.radius : shape.steps * shape.radius;
    granule = times(frames, frame_size_);
    inputs = once_->inputs;
    for (Input& input : inputs) {
      const int64_t size = input.reach.in_period;
      if (input.reach.resident()) continue;
      input.reach = {granule, times(frames, size), times(shape.extension() - halo, size),
                     times(frames + shape.extension() + halo, size)};
    }
    halo_bytes_ = times(2 * halo, frame_bytes_);
    measured = length;
    if (shape.frames > 0) chunking = LargeTiles{kWindowsInFlight};
    hints.cost = once_->hints.cost * static_cast<double>(shape.steps);
    user = once_->user;
  }

  int64_t workspace(int64_t capacity, Place) const override {
    return std::min<int64_t>(shape_.steps - 1, 2) * half_bytes(capacity);
  }

  Kernel cpu_kernel(int64_t capacity) const override {
    const int64_t piece =
        user.calls == Calls::on_workers ? round_up(64 * KiB, frame_size_) : kMaxElements;
    const auto on_all_cores = [this, piece, once = once_->cpu_kernel(capacity)](const Launch& all) {
      in_parallel(all.out.end - all.out.begin, piece, [&](Range part) {
        Launch launch = all;
        launch.out = {all.out.data + part.begin / frame_size_ * frame_bytes_,
                      all.out.begin + part.begin, all.out.begin + part.end, all.out.total};
        once(launch);
      });
    };
    const auto copy = [bytes = frame_bytes_](FrameCopy frames, void*) {
      if (frames.from == nullptr)
        return static_cast<void>(std::memset(frames.to, 0, frames.count * bytes));
      for (int64_t k = 0; k < frames.count; ++k)
        std::memcpy(frames.to + k * bytes, frames.from + k * frames.step * bytes, bytes);
    };
    return std::bind_front(&IteratedStep::run, this, on_all_cores, copy, half_bytes(capacity));
  }

  std::string cuda_source() const override { return once_->cuda_source(); }

  Kernel cuda_kernel(const Module& module, int64_t capacity) const override {
    const auto copy = [size = frame_size_, launch = module.raw_function("flowrun_copy", {})](
                          FrameCopy frames, void* stream) {
      launch(&frames, frames.count * size, stream);
    };
    return std::bind_front(&IteratedStep::run, this, once_->cuda_kernel(module, capacity), copy,
                           half_bytes(capacity));
  }

 private:
  int64_t half_bytes(int64_t capacity) const {
    return round_up(capacity / frame_size_ * frame_bytes_ + halo_bytes_, 256);
  }

  void run(const Kernel& once, const Copier& copy, int64_t half, const Launch& launch) const {
    constexpr double kSecondsForAnElement = 2e-11;
    const int64_t radius = shape_.radius;
    Pacer pacer{launch.stream};
    std::vector<Buffer> in{launch.in.begin(), launch.in.end()};
    for (int64_t left = shape_.steps - 1; left > 0; --left) {
      Range frames{launch.out.begin / frame_size_ - left * radius,
                   launch.out.end / frame_size_ + left * radius};
      if (!shape_.continues()) frames = frames.clamped(launch.frames);
      const int64_t ghosts = shape_.continues() ? 0 : radius;
      u8* buffer = launch.work + (left - 1) % 2 * half;
      u8* first = buffer + (frames.begin == 0 ? ghosts : 0) * frame_bytes_;
      step(once, launch, in, frames, first);
      if (frames.begin == 0) fill_ghosts(copy, launch, {-ghosts, 0}, first);
      if (frames.end == launch.frames)
        fill_ghosts(copy, launch, {frames.end, frames.end + ghosts},
                    first - frames.begin * frame_bytes_);
      in[0] = {first, (frames.begin + shape_.extension()) * frame_size_, 0, 0};
      pacer.launched(kSecondsForAnElement * static_cast<double>(frames.size() * frame_size_));
    }
    step(once, launch, in, {launch.out.begin / frame_size_, launch.out.end / frame_size_},
         launch.out.data);
  }

  // Past the ends of a stream that wraps, the kernel is told the frames' true numbers.
  void step(const Kernel& once, Launch launch, const std::vector<Buffer>& in, Range frames,
            u8* to) const {
    std::vector<Buffer> shifted = in;
    launch.in = shifted;
    while (!frames.empty()) {
      const int64_t shift = round_down(frames.begin, launch.frames);
      const int64_t count = std::min(frames.end, shift + launch.frames) - frames.begin;
      for (size_t k = 0; k < in.size(); ++k)
        shifted[k].begin = in[k].begin - shift * once_->inputs[k].reach.in_period;
      const int64_t begin = (frames.begin - shift) * frame_size_;
      launch.out = {to, begin, begin + count * frame_size_, launch.out.total};
      once(launch);
      to += count * frame_bytes_;
      frames.begin += count;
    }
  }

  // `zero` is where frame 0 lies, or would. One copy serves frames whose sources are evenly spaced.
  void fill_ghosts(const Copier& copy, const Launch& launch, Range ghosts, u8* zero) const {
    const stencil::Grid grid{{launch.frames}, shape_.boundary, -1};
    while (!ghosts.empty()) {
      const int64_t from = grid.folded(ghosts.begin, 0);
      FrameCopy frames{zero + ghosts.begin * frame_bytes_,
                       from < 0 ? nullptr : zero + from * frame_bytes_, 1,
                       grid.folded(ghosts.begin + 1, 0) - from};
      while (frames.count < ghosts.size() &&
             grid.folded(ghosts.begin + frames.count, 0) == from + frames.count * frames.step)
        ++frames.count;
      copy(frames, launch.stream);
      ghosts.begin += frames.count;
    }
  }

  std::shared_ptr<const UserStep> once_;
  PassShape shape_;
  int64_t frame_size_;
  int64_t frame_bytes_;
  int64_t halo_bytes_;
};

// A kernel sees whole frames, so only the stream's axis can be cut.
PassShape choose_shape(Builder& graph, std::span<const Stream> streams, PassShape all,
                       bool effects) {
  constexpr int64_t kAmpleChunk = 256 * MiB;
  const std::optional<int64_t> length = graph.lengths().known(streams[0].length);
  if (all.radius == 0 || length == 0) return all;
  const auto whole = [&] { return PassShape{all.steps, all.radius, all.boundary, *length, true}; };
  if (effects && !length) {
    throw InputError{
        "with stdio, a halo and steps, the whole stream is one chunk, so its length must be known; "
        "write it to a file first"};
  }
  if (effects) return whole();

  // Each stream is held as it is read and as it is extended, and the result in three buffers.
  const int64_t frame_bytes = bytes_of(streams[0].dtype(), streams[0].frame_size());
  int64_t held = 3 * frame_bytes;
  for (const Stream& in : streams)
    held += in.axis == streams[0].axis ? 2 * bytes_of(in.dtype(), in.frame_size()) : 0;
  const int64_t room = room_for_tiles(graph.site(), 0.25);
  const int64_t halos = times(2 * all.steps, all.radius);
  if (length && 4 * halos > *length && *length + 6 * all.radius <= room / held) return whole();
  if (9 * halos <= std::min(room / 4, kAmpleChunk) / held) return all;

  const double bytes_per_second =
      graph.site().place == Place::cpu ? kSpeeds.cpu_swept_bytes : kSpeeds.gpu_swept_bytes;
  const Depth depth = choose_depth(
      graph.site(), {.axes = {{graph.lengths().guess(streams[0].length), all.radius, false}},
                     .wraps = true,
                     .steps = all.steps,
                     .cell_bytes = frame_bytes,
                     .held_bytes = held,
                     .cell_seconds = static_cast<double>(frame_bytes) / bytes_per_second});
  return {depth.steps, all.radius, all.boundary, depth.window[0] - 2 * depth.steps * all.radius};
}

}  // namespace

Stream iterated(const Node& node, std::vector<Stream> streams, const Halo& halo, int64_t steps,
                bool effects, const MakeStep& make) {
  Builder& graph = node.graph;
  const Stream first = streams[0];
  if (std::ranges::min(streams, {}, &Stream::axis).axis != first.axis)
    throw InputError{"with steps, the first input must be a stream, since the result replaces it"};
  // A reflection lies on the other side of the edge, so a lopsided halo reaches both ways.
  PassShape shape = choose_shape(
      graph, streams, {steps, std::max(halo.before, halo.after), halo.boundary}, effects);
  const int64_t depth = shape.steps;
  for (int64_t left = steps; left > 0; left -= shape.steps) {
    if (left < steps) streams[0] = graph.spill(streams[0]);
    shape.steps = ceil_div(left, ceil_div(left, depth));
    const auto once = make(streams, {shape.extension(), shape.extension(), shape.boundary});
    streams[0] = graph.step(std::make_shared<IteratedStep>(once, shape, first.length),
                            {first.dtype(), first.frame, first.length});
    streams[0].axis = first.axis;
  }
  node.keep_axes();
  return streams[0];
}

}  // namespace flowrun
