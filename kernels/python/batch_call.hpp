#pragma once

#include <mutex>

#include "kernels/python/call_stream.hpp"
#include "kernels/python/function_step.hpp"
#include "runtime/device/host_memory.hpp"

namespace flowrun {

struct Operand {
  DType dtype;
  Shape frame;
  StreamAxis axis;  // unless that is present, every call gets all of it
};

// What the calls of one kernel share. On a GPU they come from one thread.
class Caller {
 public:
  Caller() = default;
  explicit Caller(int gpu) : stream_{gpu} {}
  Caller(const Caller&) = delete;
  ~Caller();

  const CallStream& stream() const { return stream_; }

  // A copy of bytes on the host, in memory that an earlier call is done with. A library's own copy
  // would have its pages cleared again for each call.
  Memory copy_of(ConstBytes bytes);

  // After a call, with the owners of its inputs. A later call may enqueue work on an input that
  // was kept and then drop it, so its memory is held until that work is done.
  void watch(std::vector<std::shared_ptr<void>> owners);

 private:
  CallStream stream_;
  std::vector<std::shared_ptr<void>> kept_;
  struct Spares {
    std::mutex mutex;
    std::multimap<size_t, Memory> by_size;
  };
  std::shared_ptr<Spares> spares_ = std::make_shared<Spares>();  // a copy may outlive this
};

// One call: it shows the function a batch of a launch's frames, and checks and trims the result.
class BatchCall final : public FunctionCall {
 public:
  static constexpr int64_t kMostAxes = 32;
  // Gets the batch's own frames, where the function left them.
  using Take = std::function<void(DType, const Shape& frame, ConstBytes)>;

  BatchCall(const NodeFunction& function, Caller& caller, const Launch& launch,
            std::span<const Operand> operands, Range batch, bool is_alone, Take take);

  void run();
  void give(const Array& result) override;
  void await() override { caller_.stream().await(); }

 private:
  DType checked_dtype(const Array& result) const;
  void check_shape(const Array& result) const;
  void check_place(const Array& result) const;

  const NodeFunction& function_;
  Caller& caller_;
  Range batch_;
  Take take_;
  bool has_result_ = false;
};

}  // namespace flowrun
