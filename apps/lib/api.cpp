#include <flowrun/flowrun.hpp>

#include "apps/lib/bindings.hpp"
#include "apps/lib/channels.hpp"
#include "apps/lib/job_data.hpp"
#include "apps/lib/registry.hpp"
#include "kernels/common/user_step.hpp"
#include "kernels/plugin/operation.hpp"
#include "runtime/engine/session.hpp"

namespace flowrun {

struct JobState {
  JobSource source{"", "job"};
  bool began_empty = false;
  Registry own_ops;
  Bindings bindings;
  std::vector<std::shared_ptr<PushChannel>> inlets;
  std::vector<std::shared_ptr<PullChannel>> outlets;
  std::function<void(const Progress&)> progress;
  std::optional<Log> log;
  std::atomic<bool> cancelled = false;
  std::atomic<bool> busy = false;  // it is running, or has used up its channels

  JobState() = default;
  JobState(const JobState&) = delete;
  ~JobState() { end_channels(std::make_exception_ptr(Cancelled{})); }

  // The built-in ops and the job's own, with what is bound in place of paths.
  Registry registry_for(const Jobs& jobs, const Platform& platform) {
    bindings.check(jobs);
    Registry registry = builtin_ops();
    registry.insert(registry.end(), own_ops.begin(), own_ops.end());
    bindings.attach(registry, platform);
    return registry;
  }

  void end_channels(const std::exception_ptr& error) {
    busy = !inlets.empty() || !outlets.empty();
    for (const auto& inlet : inlets) inlet->end();
    for (const auto& outlet : outlets) outlet->end(error);
  }
};

namespace {

class CallbackFeed final : public TypedFeed {
 public:
  explicit CallbackFeed(std::function<size_t(std::span<std::byte>)> fill)
      : fill_{std::move(fill)} {}

  size_t read(Bytes to, const Stopping&) override {
    const size_t count = fill_(std::as_writable_bytes(to));
    if (count > to.size())
      throw InputError{"an input callback says it gave more bytes than it had room for"};
    return count;
  }

 private:
  std::function<size_t(std::span<std::byte>)> fill_;
};

Log log_of(const EngineOptions& options) {
  if (!options.log) return {};
  return {LogLevel::info, [&options](LogLevel, const std::string& text) { options.log(text); }};
}

}  // namespace

const char* version() { return FLOWRUN_VERSION; }

Setting::Setting(double number) : Setting(fmt::format("{}", number)) {}

Setting Setting::list(std::vector<Setting> entries) {
  Setting list;
  list.form_ = Form::list;
  list.entries_ = std::move(entries);
  return list;
}

Setting Setting::map(std::vector<std::pair<std::string, Setting>> entries) {
  Setting map;
  map.form_ = Form::map;
  for (auto& [key, entry] : entries) {
    map.keys_.push_back(std::move(key));
    map.entries_.push_back(std::move(entry));
  }
  return map;
}

bool Inlet::push(const Array& block) const { return channel_->push(block); }
void Inlet::close() const { channel_->close(); }

std::optional<Array> Outlet::pull() const { return channel_->pull(); }
bool Outlet::wait_for(std::chrono::duration<double> time) const { return channel_->wait_for(time); }

Job::Job() : state_{std::make_unique<JobState>()} {
  state_->source.data = job_item(Setting::map({{"nodes", Setting::list({})}}));
  state_->began_empty = true;
}

Job::Job(Job&&) noexcept = default;
Job& Job::operator=(Job&&) noexcept = default;
Job::~Job() = default;

Job Job::load(const std::filesystem::path& file) {
  Job job = parse("");
  job.state_->source = JobSource::from_file(file);
  return job;
}

Job Job::parse(std::string yaml, std::filesystem::path folder) {
  Job job;
  job.state_->source = {std::move(yaml), "job", std::move(folder)};
  job.state_->began_empty = false;
  return job;
}

Job Job::build(const Setting& whole) {
  Job job = parse("");
  job.state_->source.data = job_item(whole);
  return job;
}

Job& Job::add(const std::string& op, std::vector<std::pair<std::string, Setting>> keys) {
  std::optional<Item>& data = state_->source.data;
  if (!state_->began_empty || !data)
    throw InputError{"nodes can be added only to a job that began empty"};
  keys.emplace(keys.begin(), "op", op);
  std::vector<Item>& nodes = data->items[0].items;
  nodes.push_back(literal_node_item(Setting::map(std::move(keys)), nodes.size()));
  return *this;
}

Job& Job::param(const std::string& name, const std::string& value) {
  state_->source.params[name] = param_from_text(name, value);
  return *this;
}

Job& Job::runtime(const std::string& key, const std::string& value) {
  state_->source.settings[key] = value;
  return *this;
}

Job& Job::define(const std::string& name, Operation operation) {
  const auto has_it = [&](const Registry& ops) {
    return std::ranges::count(ops, name, &OpSpec::name) > 0;
  };
  if (has_it(builtin_ops()) || has_it(state_->own_ops))
    throw InputError{fmt::format("there already is an op '{}'", name)};
  const auto lower = [operation = std::move(operation), one_call = std::make_shared<std::mutex>()](
                         const Node& node) { return lower_operation(node, operation, *one_call); };
  state_->own_ops.push_back({name, "", OpSpec::Arity::several, {user_params_key()}, lower});
  return *this;
}

Job& Job::read_from(const std::string& name, Array array) {
  state_->bindings.inputs[name] = std::move(array);
  return *this;
}

Job& Job::read_from(const std::string& name, std::function<size_t(std::span<std::byte>)> fill) {
  state_->bindings.inputs[name] = std::make_shared<CallbackFeed>(std::move(fill));
  return *this;
}

Inlet Job::inlet(const std::string& name, std::optional<Array> like) {
  Inlet inlet;
  inlet.channel_ = state_->inlets.emplace_back(std::make_shared<PushChannel>());
  inlet.channel_->like = std::move(like);
  state_->bindings.inputs[name] = inlet.channel_;
  return inlet;
}

Job& Job::write_to(const std::string& name, Array array) {
  state_->bindings.outputs[name] = {std::move(array)};
  return *this;
}

Job& Job::write_to(const std::string& name, std::function<void(const Array&)> take) {
  state_->bindings.outputs[name] = {
      [take = std::move(take)](const Array& frames, const Stopping&) { take(frames); }};
  return *this;
}

Job& Job::collect(const std::string& name) {
  state_->bindings.outputs[name] = {Bindings::Collect{}};
  return *this;
}

Outlet Job::outlet(const std::string& name) {
  Outlet outlet;
  outlet.channel_ = state_->outlets.emplace_back(std::make_shared<PullChannel>());
  state_->bindings.outputs[name] = {std::bind_front(&PullChannel::put, outlet.channel_)};
  return outlet;
}

Array Job::result(const std::string& name) const {
  const auto found = state_->bindings.outputs.find(name);
  if (found == state_->bindings.outputs.end() || !found->second.result)
    throw InputError{fmt::format("no finished run has left an array for '{}'", name)};
  return *found->second.result;
}

Job& Job::on_progress(std::function<void(const Progress&)> show) {
  state_->progress = std::move(show);
  return *this;
}

Job& Job::on_log(LogLevel least, LogSink sink) {
  state_->log = sink ? Log{least, std::move(sink)} : Log{};
  return *this;
}

void Job::cancel() noexcept { state_->cancelled = true; }

Engine::Engine(EngineOptions options) : Engine{std::move(options), cuda_platform()} {}

Engine::Engine(EngineOptions options, const Platform& platform) : options_{std::move(options)} {
  const Footprint caps{options_.device_memory.value_or(kNoLimit),
                       options_.host_memory.value_or(kNoLimit)};
  if (caps.device < 0 || caps.host < 0) throw InputError{"a cap on memory can't be negative"};
  machine_ = std::make_shared<Machine>(platform, caps);
  // Idle buffers would count against a cap.
  if (!options_.device_memory && !options_.host_memory) machine_->always_recycle_memory();
}

Report Engine::run(Job& job) {
  JobState& state = *job.state_;
  const Log log = state.log ? *state.log : log_of(options_);
  if (state.busy.exchange(true))
    throw InputError{
        "the job is running already, or has inlets or outlets that an earlier run used up"};
  Report report;
  try {
    for (auto& output : state.bindings.outputs) output.second.result.reset();
    Jobs jobs{state.source};
    const Registry registry = state.registry_for(jobs, machine_->platform());
    if (jobs.front().settings.device_memory || jobs.front().settings.host_memory)
      machine_->free_idle_memory();
    Session session{registry, *machine_};
    session.log = log;
    report = session.run(state.source, std::move(jobs), {&state.cancelled, state.progress});
  } catch (...) {
    state.end_channels(std::current_exception());
    throw;
  }
  state.end_channels(nullptr);
  if (log.shows(LogLevel::info)) log.write(LogLevel::info, report.summary());
  return report;
}

JobPlan Engine::plan(Job& job) {
  JobState& state = *job.state_;
  for (const auto& [name, from] : state.bindings.inputs) {
    if (std::holds_alternative<Array>(from)) continue;
    throw InputError{fmt::format(
        "planning could use up the blocks for '{}'; to plan the job, bind an array like them",
        name)};
  }
  const Registry registry = state.registry_for(Jobs{state.source}, machine_->platform());
  Session session{registry, *machine_};
  session.log = state.log ? *state.log : log_of(options_);
  const Plan plan = session.plan(state.source, false, {&state.cancelled});
  JobPlan told{{}, plan.passes(), plan.sizing.peak.device, plan.sizing.peak.host, describe(plan)};
  for (const NodeSummary& node : plan.graph.nodes) told.nodes.push_back(node.type);
  return told;
}

int64_t Engine::peak_device_bytes() const { return machine_->peak().device; }
int64_t Engine::peak_host_bytes() const { return machine_->peak().host; }

}  // namespace flowrun
