#include "kernels/plugin/operation.hpp"

#include <cmath>

#include "kernels/common/user_step.hpp"

namespace flowrun {
namespace {

// A node's view of the user's code, through which every call goes.
class Callee {
 public:
  Callee(const Node& node, Operation operation, std::mutex& one_call)
      : operation_{std::move(operation)},
        one_call_{one_call},
        label_{node.label()},
        params_{user_params(node.args)} {
    for (const Stream& in : node.inputs) {
      if (in.frame.size() > FLOWRUN_MAX_RANK)
        throw InputError{fmt::format("a frame may have at most {} axes here", FLOWRUN_MAX_RANK)};
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals
      types_.push_back({name_of(in.dtype()).data(), static_cast<int>(in.frame.size()), {}});
      std::ranges::copy(in.frame, types_.back().frame);
    }
    const auto as_double = []<class T>(T value) {
      if constexpr (std::is_arithmetic_v<T>) return static_cast<double>(value);
      return std::nan("");
    };
    for (const UserParam& param : params_)
      views_.push_back(
          {param.name.c_str(), param.text.c_str(), std::visit(as_double, param.value)});
    node_ = {static_cast<int>(types_.size()), types_.data(), static_cast<int>(views_.size()),
             views_.data(), node.job.settings.first_gpu()};
  }
  Callee(const Callee&) = delete;

  const Operation& operation() const { return operation_; }
  const flowrun_node& node() const { return node_; }

  // Whatever `action` throws becomes a `Failure`, which names the node unless the planner will.
  template <class Failure = Error, class Action>
  auto call(Action action, bool named = true) const {
    std::unique_lock lock{one_call_, std::defer_lock};
    if ((operation_.flags & FLOWRUN_SERIAL) != 0) lock.lock();
    try {
      return action();
    } catch (const std::exception& error) {
      throw Failure{named ? fmt::format("{} failed: {}", label_, error.what()) : error.what()};
    }
  }

 private:
  Operation operation_;
  std::mutex& one_call_;
  std::string label_;
  std::vector<UserParam> params_;
  std::vector<flowrun_type> types_;
  std::vector<flowrun_param> views_;
  flowrun_node node_{};
};

class OperationStep final : public UserStep {
 public:
  OperationStep(Builder& graph, std::span<const Stream> streams, const Halo& halo,
                const Result& result, std::shared_ptr<const Callee> callee)
      : UserStep{graph, streams, halo, result}, callee_{std::move(callee)} {
    const Operation& operation = callee_->operation();
    variable = reports = (operation.flags & FLOWRUN_VARIABLE) != 0;
    user.reserve = operation.reserve;
    if ((operation.flags & FLOWRUN_BLOCKING) != 0 || user.reserve > 0) user.calls = Calls::blocking;
    if ((operation.flags & (FLOWRUN_SERIAL | FLOWRUN_ORDERED)) != 0) user.calls = Calls::ordered;
    user.has_effects = user.calls != Calls::on_workers;
  }

  int64_t workspace(int64_t capacity, Place) const override {
    const auto& measure = callee_->operation().workspace;
    if (!measure) return 0;
    const size_t bytes =
        callee_->call([&] { return measure(callee_->node(), capacity / granule); });
    return static_cast<int64_t>(std::min<size_t>(bytes, kMaxElements));
  }

  Kernel cpu_kernel(int64_t capacity) const override {
    return kernel(capacity, callee_->node().gpu);
  }
  std::string cuda_source() const override { return ""; }
  Kernel cuda_kernel(const Module& module, int64_t capacity) const override {
    return kernel(capacity, module.gpu());
  }

 private:
  Kernel kernel(int64_t capacity, int gpu) const {
    const auto bytes = static_cast<size_t>(workspace(capacity, {}));
    const auto node = std::make_shared<flowrun_node>(callee_->node());
    node->gpu = gpu;
    return [this, bytes, node, state = open(node)](const Launch& launch) {
      const std::vector<const void*> in = input_pointers(launch);
      const Range frames = input_frames(launch);
      const Chunk chunk{.in = in.data(),
                        .out = launch.out.data,
                        .first = frames.begin,
                        .frames = frames.size(),
                        .elements = frames.size() * granule,
                        .produced = variable ? &launch.status->produced : nullptr,
                        .workspace = launch.work,
                        .workspace_bytes = bytes,
                        .stream = launch.stream,
                        .state = state.get(),
                        .node = node.get()};
      callee_->call([&] { callee_->operation().run(chunk); });
    };
  }

  std::shared_ptr<void> open(const std::shared_ptr<flowrun_node>& node) const {
    const Operation& operation = callee_->operation();
    return {operation.open ? callee_->call([&] { return operation.open(*node); }) : nullptr,
            [callee = callee_, node](void* state) {
              if (callee->operation().close)
                callee->call([&] { callee->operation().close(state); });
            }};
  }

  std::shared_ptr<const Callee> callee_;
};

UserStep::Result result_of(const flowrun_shape& shape) {
  const flowrun_type& out = shape.out;
  const Shape frame{out.frame, out.frame + std::clamp(out.rank, 0, FLOWRUN_MAX_RANK)};
  const auto in_range = [](int64_t n) { return n >= 0 && n <= kMaxElements; };
  if (out.dtype == nullptr || out.rank != std::ssize(frame) || shape.frames_per_input < 1 ||
      std::ranges::any_of(
          frame, [](int64_t size) { return size < 1; }) ||
      !in_range(shape.halo_before) || !in_range(shape.halo_after)) {
    throw InputError{"its shape rule gave no dtype, or a rank, size or halo out of range"};
  }
  const DType dtype = dtype_named(out.dtype);
  if (is_stored_only(dtype))
    throw InputError{fmt::format("its shape rule gave {}, which only files hold", out.dtype)};
  return {dtype, frame, shape.frames_per_input};
}

}  // namespace

Stream lower_operation(const Node& node, const Operation& operation, std::mutex& one_call) {
  if (!operation.run) throw InputError{"it has no function to run"};
  if ((operation.flags & FLOWRUN_ORDERED) != 0 && !node.job.settings.trial)
    require_single_run(node.job.settings, "it needs all its chunks in order");
  const auto callee = std::make_shared<const Callee>(node, operation, one_call);
  flowrun_shape shape{callee->node().in[0], 1, 0, 0};
  if (operation.shape)
    callee->call<InputError>([&] { operation.shape(callee->node(), shape); }, false);
  const UserStep::Result result = result_of(shape);

  // The inputs are computed on the node's device, wherever the code then takes them.
  Builder& graph = node.graph;
  std::vector<Stream> streams;
  for (const Stream& in : node.inputs) streams.push_back(graph.materialize(in));
  const Builder::Site site = graph.site();
  if (operation.memory == Operation::Memory::device) {
    require_cuda(node, "it takes device memory");
  } else {
    graph.move_to({site.node, Place::cpu, site.tuning, site.grain});
  }
  Stream out = UserStep::add(
      node, std::make_shared<OperationStep>(
                graph, streams, Halo{shape.halo_before, shape.halo_after}, result, callee));
  graph.move_to(site);
  return out;
}

}  // namespace flowrun
