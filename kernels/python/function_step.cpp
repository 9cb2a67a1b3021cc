#include "kernels/python/function_step.hpp"

#include <array>

#include "kernels/common/records.hpp"
#include "kernels/common/user_step.hpp"
#include "kernels/python/batch_call.hpp"
#include "runtime/base/stop.hpp"

namespace flowrun {
namespace {

// What both of a function's steps do: take whole frames and their halo, and call it.
class CallingStep : public Step {
 public:
  // A granule of `made` elements comes from `batch` frames.
  CallingStep(const Node& node, std::span<const Stream> streams,
              std::shared_ptr<NodeFunction> function, int64_t batch, int64_t made)
      : function_{std::move(function)}, batch_{batch}, records_{node.lowering.is_early} {
    const Stream& longest = *std::ranges::min_element(streams, {}, &Stream::axis);
    const Halo& halo = function_->halo;
    measured = longest.length;
    granule = made;
    user = function_->user;
    hints.cost = 20;
    for (const Stream& in : streams) {
      const int64_t size = in.frame_size();
      const bool is_whole = longest.axis == StreamAxis::present && in.axis != longest.axis;
      operands_.push_back({in.dtype(), in.frame, is_whole ? in.axis : StreamAxis::present});
      if (!is_whole) measured = node.graph.lengths().joined(measured, in.length);
      const Reach around{made, times(batch, size), -times(halo.before, size),
                         times(batch + halo.after, size)};
      inputs.push_back(node.graph.input(in, is_whole ? Reach::whole(size) : around));
    }
  }

  Kernel cpu_kernel(int64_t) const override { return kernel(std::make_shared<Caller>()); }
  std::string cuda_source() const override { return ""; }
  Kernel cuda_kernel(const Module& module, int64_t) const override {
    return kernel(std::make_shared<Caller>(module.gpu()));
  }

 protected:
  virtual void compute(Caller& caller, const Launch& launch) const = 0;

  // `is_alone` says that no other call of the launch sees any of these frames.
  void call(Caller& caller, const Launch& launch, Range frames, bool is_alone,
            const BatchCall::Take& take) const {
    throw_if_stopping();
    const auto keep = [&](DType dtype, const Shape& frame, ConstBytes result) {
      if (records_ && function_->scratch) record(caller.stream(), frames, result);
      take(dtype, frame, result);
    };
    BatchCall{*function_, caller, launch, operands_, frames, is_alone, keep}.run();
  }

  std::shared_ptr<NodeFunction> function_;
  int64_t batch_;

 private:
  Kernel kernel(std::shared_ptr<Caller> caller) const {
    return [this, caller = std::move(caller)](const Launch& launch) {
      caller->stream().within(launch.stream, [&] { compute(*caller, launch); });
    };
  }

  void record(const CallStream& stream, Range frames, ConstBytes result) const {
    std::vector<u8> bytes(result.size());
    stream.copy(bytes.data(), result.data(), std::ssize(result));
    stream.await();
    if (!function_->recording) function_->recording = function_->scratch->open_scratch();
    function_->recording.write_at(frames.begin * (std::ssize(result) / frames.size()), bytes);
    function_->recorded_frames = frames.end;
  }

  std::vector<Operand> operands_;
  bool records_;
};

class FunctionStep final : public CallingStep {
 public:
  FunctionStep(const Node& node, std::span<const Stream> streams,
               const std::shared_ptr<NodeFunction>& function, DType dtype, int64_t frame_size)
      : CallingStep{node, streams, function, function->batch.value_or(1),
                    times(function->batch.value_or(1), frame_size)},
        frame_size_{frame_size},
        frame_bytes_{bytes_of(dtype, frame_size)} {}

 private:
  void compute(Caller& caller, const Launch& launch) const override {
    const Range all{launch.out.begin / frame_size_, launch.out.end / frame_size_};
    const auto put = [&](int64_t frame, ConstBytes bytes) {
      caller.stream().copy(launch.out.data + (frame - all.begin) * frame_bytes_, bytes.data(),
                           std::ssize(bytes));
    };
    const int64_t first = std::clamp(function_->recorded_frames, all.begin, all.end);
    if (first > all.begin) {
      std::vector<u8> bytes((first - all.begin) * frame_bytes_);
      function_->recording.read_at(all.begin * frame_bytes_, bytes);
      put(all.begin, bytes);
    }
    const int64_t batch = function_->batch.value_or(all.size());
    const bool is_alone = function_->halo.frames() == 0 || all.end - first <= batch;
    for (int64_t at = first; at < all.end; at += batch) {
      call(caller, launch, {at, std::min(at + batch, all.end)}, is_alone,
           [&](DType, const Shape&, ConstBytes result) { put(at, result); });
    }
  }

  int64_t frame_size_;
  int64_t frame_bytes_;
};

// Its result describes the function's: the dtype, the frame, zeros and last a mark, which an empty
// stream's lacks. As data, that reaches every rank.
class TypeStep final : public CallingStep {
 public:
  static constexpr int64_t kWords = 3 + BatchCall::kMostAxes;
  static constexpr int64_t kMark = -1;

  TypeStep(const Node& node, std::span<const Stream> streams,
           const std::shared_ptr<NodeFunction>& function, int64_t batch)
      : CallingStep{node, streams, function, batch, kWords} {}

 private:
  void compute(Caller& caller, const Launch& launch) const override {
    std::array<int64_t, kWords> words{};
    const auto describe = [&](DType dtype, const Shape& frame, ConstBytes) {
      words.front() = static_cast<int64_t>(dtype);
      std::ranges::copy(frame, words.begin() + 1);
      words.back() = kMark;
    };
    if (launch.frames > 0)
      call(caller, launch, {0, std::min(batch_, launch.frames)}, true, describe);
    caller.stream().copy(launch.out.data, words.data(), sizeof words);
  }
};

// Adds what `make` does with the node's inputs, on the device where the function runs. They are
// computed on the node's own.
template <class Make>
Stream where_it_runs(const Node& node, const std::string& arrays, Make make) {
  Builder& graph = node.graph;
  const bool has_bfloat16 = arrays == "torch" || arrays == "jax";
  std::vector<Stream> streams;
  for (const Stream& in : node.inputs) {
    const Stream plain = as_plain_array(graph, in, "a function's array");
    const bool widens = plain.dtype() == DType::bfloat16 && !has_bfloat16;
    streams.push_back(graph.materialize(widens ? graph.convert(plain, DType::float32) : plain));
  }
  const Builder::Site site = graph.site();
  if (arrays == "numpy") {
    graph.move_to({site.node, Place::cpu, site.tuning, site.grain});
  } else if (arrays == "cupy" || site.place == Place::cuda) {
    require_cuda(node, "it takes CuPy's arrays");
  }
  Stream out = make(streams);
  graph.move_to(site);
  return out;
}

// Enough for a function that can't take a single frame. A live stream isn't waited for.
int64_t frames_to_try(const Node& node) {
  int64_t frames = 1024;
  for (const Stream& in : node.inputs) {
    if (in.axis != StreamAxis::present) continue;
    if (!node.graph.lengths().known(in.length)) return 1;
    frames = std::min(frames, 64 * KiB / bytes_of(in.dtype(), in.frame_size()));
  }
  return std::max<int64_t>(frames, 2);
}

}  // namespace

Stream applied(const Node& node, const std::shared_ptr<NodeFunction>& function) {
  const DType dtype = *(function->dtype = function->dtype.value_or(node.in().dtype()));
  const Shape frame = *(function->frame = function->frame.value_or(node.in().frame));
  return where_it_runs(node, function->arrays, [&](std::span<const Stream> streams) {
    const auto step =
        std::make_shared<FunctionStep>(node, streams, function, dtype, elements(frame));
    Stream out = node.graph.step(step, {dtype, frame, step->measured});
    describe_users_result(node, out, std::ranges::min(streams, {}, &Stream::axis).axis);
    return out;
  });
}

void find_result_type(const Node& node, const std::shared_ptr<NodeFunction>& function) {
  const int64_t batch = function->batch.value_or(frames_to_try(node));
  const auto describe = [&](const Node& early) {
    return where_it_runs(early, function->arrays, [&](std::span<const Stream> streams) {
      const auto step = std::make_shared<TypeStep>(early, streams, function, batch);
      return early.graph.step(step,
                              {DType::int64, {TypeStep::kWords}, early.graph.lengths().fixed(1)});
    });
  };
  const std::vector<double> words = node.lowering.compute_early(node, "", describe).values;
  if (words.back() != TypeStep::kMark) return;  // nor has the stand-in for a job that didn't fit
  function->dtype = function->dtype.value_or(static_cast<DType>(words[0]));
  function->frame = function->frame.value_or(
      Shape(words.begin() + 1, std::find(words.begin() + 1, words.end(), 0)));
}

}  // namespace flowrun
