// flowrun inside a C++20 program. See docs/embedding.md.
#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <flowrun/array.hpp>
#include <flowrun/errors.hpp>
#include <flowrun/function.hpp>
#include <flowrun/log.hpp>
#include <flowrun/op.hpp>
#include <flowrun/plan.hpp>
#include <flowrun/report.hpp>
#include <flowrun/slices.hpp>
#include <functional>
#include <map>
#include <optional>
#include <string_view>

namespace flowrun {
class Platform;
class Machine;
class PushChannel;
class PullChannel;
struct JobState;
}  // namespace flowrun

#pragma GCC visibility push(default)
namespace flowrun {

const char* version();

/// What a key of a job holds: text, a number, a truth value, a list, a map or nothing.
class Setting {
 public:
  enum class Form : std::uint8_t { nothing, text, list, map };

  Setting() = default;
  Setting(std::string_view text) : form_{Form::text}, text_{text} {}
  Setting(const char* text) : Setting{std::string_view{text}} {}
  Setting(const std::string& text) : Setting{std::string_view{text}} {}
  Setting(bool truth) : Setting{truth ? "true" : "false"} {}
  Setting(std::integral auto number) : Setting(std::to_string(number)) {}
  Setting(double number);
  static Setting list(std::vector<Setting> entries);
  static Setting map(std::vector<std::pair<std::string, Setting>> entries);

  Form form() const { return form_; }
  const std::string& text() const { return text_; }
  const std::vector<Setting>& entries() const { return entries_; }
  const std::vector<std::string>& keys() const { return keys_; }  ///< of a map's entries

 private:
  Form form_ = Form::nothing;
  std::string text_;
  std::vector<Setting> entries_;
  std::vector<std::string> keys_;
};

/// Takes blocks into a running job, from a thread other than the one that runs it.
class Inlet {
 public:
  /// Waits until the job has copied the block, which needn't be whole frames. It lies on the host
  /// and holds the node's `dtype` and `frame`, or bytes. Returns false if the job ended first.
  bool push(const Array& block) const;
  /// Ends the stream.
  void close() const;

 private:
  friend class Job;
  std::shared_ptr<PushChannel> channel_;
};

/// Gives a running job's results in order. The job waits while they are not taken.
class Outlet {
 public:
  /// Some whole frames, or nothing once the job has ended. Throws what `run` throws.
  std::optional<Array> pull() const;
  /// Whether `pull` has become ready to return.
  bool wait_for(std::chrono::duration<double> time) const;

 private:
  friend class Job;
  std::shared_ptr<PullChannel> channel_;
};

/// A job and what is bound to it. It is checked when it runs, and may run again afterwards, unless
/// it has an inlet or an outlet. While it runs, only `cancel` may be called.
class Job {
 public:
  /// An empty job, for `add`.
  Job();
  static Job load(const std::filesystem::path& file);
  /// The job's own files are relative to `folder`.
  static Job parse(std::string yaml, std::filesystem::path folder = {});
  /// A whole job as data: a map with the keys that its YAML would have.
  static Job build(const Setting& whole);
  /// The same nodes, params and runtime, with nothing bound. Its text is parsed only once.
  Job copy();

  Job(Job&&) noexcept;
  Job& operator=(Job&&) noexcept;
  ~Job();

  Job& add(const std::string& op, std::vector<std::pair<std::string, Setting>> keys = {});
  /// As name=value on the command line.
  Job& param(const std::string& name, const std::string& value);
  /// A key of `runtime`, as its flag.
  Job& runtime(const std::string& key, const std::string& value);
  /// Makes `op: name` call the operation. Such nodes take the key `params`.
  Job& define(const std::string& name, Operation operation);
  /// Makes `op: name` call the functions that this finds. Such nodes take the keys of `python`,
  /// which may be the name.
  Job& define(const std::string& name, Interpreter interpreter);
  bool has_op(const std::string& name) const;

  // These bind the `read` or `write` node of that name, in place of its `path`. Callbacks are
  // called in order, on a thread of their own, and may wait.
  Job& read_from(const std::string& name, Array array);
  Job& read_from(const std::string& name, Slices slices);
  /// `fill` returns how many bytes it gave; none at the end. The node gives their `dtype`.
  Job& read_from(const std::string& name, std::function<std::size_t(std::span<std::byte>)> fill);
  /// The blocks' dtype and frame are those of `like`, unless the node gives them.
  Inlet inlet(const std::string& name, std::optional<Array> like = {});
  /// The array may have room for more frames than come.
  Job& write_to(const std::string& name, Array array);
  /// `take` gets whole frames, which last until it returns. They must fit an array `like` that.
  Job& write_to(const std::string& name, std::function<void(const Array&)> take,
                std::optional<Array> like = {});
  /// Gathers the result in a new array on the host.
  Job& collect(const std::string& name);
  Outlet outlet(const std::string& name);

  /// After a run: what was collected, or the part of a given array that was written.
  Array result(const std::string& name) const;

  /// Called about ten times a second, on another thread.
  Job& on_progress(std::function<void(const Progress&)> show);
  /// Takes the job's messages from `least` up, in place of the engine's `log`.
  Job& on_log(LogLevel least, LogSink sink);
  /// Makes this and any later run throw Cancelled. Safe on any thread and in a signal handler.
  void cancel() noexcept;

 private:
  friend class Engine;
  explicit Job(std::unique_ptr<JobState> state);
  std::unique_ptr<JobState> state_;
};

struct EngineOptions {
  /// Caps in bytes on all the jobs that run at once. A job that finds no room waits for it.
  std::optional<std::int64_t> device_memory{};
  std::optional<std::int64_t> host_memory{};
  /// Gets each job's closing summary and warnings. flowrun itself prints nothing.
  std::function<void(const std::string&)> log{};
};

/// Runs jobs, from any number of threads, and keeps the GPUs that they open and the plans of small
/// ones.
class Engine {
 public:
  explicit Engine(EngineOptions options = {});
  /// For flowrun's own tests, which bring a made-up GPU.
  Engine(EngineOptions options, const Platform& platform);

  /// Works in the calling thread's TBB arena, and returns when the job has ended.
  Report run(Job& job);
  /// Runs the job only if it is all in arrays and will take a moment at most. It is for a thread
  /// that must stay responsive, and hands other jobs to a second one.
  std::optional<Report> run_if_small(Job& job);
  /// Checks the job and plans it, without running it or touching its outputs. It refuses inlets and
  /// input callbacks, since a node that shapes the plan would use up their data.
  JobPlan plan(Job& job);

  /// The most that its jobs have held together.
  std::int64_t peak_device_bytes() const;
  std::int64_t peak_host_bytes() const;

 private:
  EngineOptions options_;
  std::shared_ptr<Machine> machine_;
};

}  // namespace flowrun
#pragma GCC visibility pop
