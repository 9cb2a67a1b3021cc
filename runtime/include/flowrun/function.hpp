// Functions of whole arrays, which a host program finds by name. See docs/embedding.md.
#pragma once

#include <flowrun/array.hpp>
#include <functional>

namespace flowrun {

/// One call of a function, on a thread that may wait. It lasts until the function returns.
class FunctionCall {
 public:
  /// Copies the result, which has a frame for each that came in. On a GPU the copy is only
  /// enqueued, on `stream`. Throws if the result's length, frame, dtype or device is wrong.
  virtual void give(const Array& result) = 0;
  /// Waits for `stream`, for code that can't enqueue its work there.
  virtual void await() = 0;

  /// One for each input. Those that aren't `read_only` are the function's own: it may write to
  /// them, and their `owner` keeps their values after the call.
  std::vector<Array> in;
  std::int64_t first = 0;   ///< the number of the first frame, halo included
  std::int64_t frames = 0;  ///< likewise
  int gpu = -1;             ///< the current one, or -1 on the host
  void* stream = nullptr;   ///< the cudaStream_t on which the inputs are ready

 protected:
  ~FunctionCall() = default;
};

/// What a node says about its function.
struct FunctionSpec {
  std::string name;
  std::string folder;  ///< the job's
  std::string arrays;
  std::string params;  ///< a JSON object, which may hold NaN and Infinity
  std::string node;    ///< for messages
};

struct Function {
  std::function<void(FunctionCall&)> call;
  std::vector<std::string> files{};  ///< its source, which must not change under a job
};

/// Finds a node's function, once for each run. It and the function fail by throwing.
using Interpreter = std::function<Function(const FunctionSpec&)>;

}  // namespace flowrun
