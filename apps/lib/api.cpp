#include "apps/lib/job_data.hpp"
#include "apps/lib/job_state.hpp"
#include "apps/lib/registry.hpp"
#include "kernels/common/user_step.hpp"
#include "kernels/plugin/operation.hpp"
#include "kernels/python/python.hpp"

namespace flowrun {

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

// The built-in `python` only says that it has no interpreter.
void require_new_op(const JobState& job, const std::string& name) {
  const auto has_it = [&](const Registry& ops) {
    return std::ranges::count(ops, name, &OpSpec::name) > 0;
  };
  if ((has_it(builtin_ops()) && name != "python") || has_it(job.own_ops))
    throw InputError{fmt::format("there already is an op '{}'", name)};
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

Job::Job(std::unique_ptr<JobState> state) : state_{std::move(state)} {}
Job::Job() : Job{build(Setting::map({{"nodes", Setting::list({})}}))} {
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
  Job job{std::make_unique<JobState>()};
  job.state_->source = {std::move(yaml), "job", std::move(folder)};
  return job;
}

Job Job::copy() {
  JobSource& source = state_->source;
  if (!source.data) source.data = std::make_shared<Item>(parse_yaml(source.text, source.name));
  Job job{std::make_unique<JobState>()};
  job.state_->source = source;
  job.state_->own_ops = state_->own_ops;
  return job;
}

Job Job::build(const Setting& whole) {
  Job job = parse("");
  job.state_->source.data = std::make_shared<Item>(job_item(whole));
  return job;
}

Job& Job::add(const std::string& op, std::vector<std::pair<std::string, Setting>> keys) {
  if (!state_->began_empty) throw InputError{"nodes can be added only to a job that began empty"};
  std::shared_ptr<const Item>& data = state_->source.data;
  if (data.use_count() > 1) data = std::make_shared<Item>(*data);  // a copy shares it
  keys.emplace(keys.begin(), "op", op);
  std::vector<Item>& nodes = std::const_pointer_cast<Item>(data)->items[0].items;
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
  require_new_op(*state_, name);
  const auto lower = [operation = std::move(operation), one_call = std::make_shared<std::mutex>()](
                         const Node& node) { return lower_operation(node, operation, *one_call); };
  state_->own_ops.push_back({name, "", OpSpec::Arity::several, {user_params_key()}, lower});
  return *this;
}

Job& Job::define(const std::string& name, Interpreter interpreter) {
  require_new_op(*state_, name);
  state_->own_ops.push_back(function_op(name, std::move(interpreter)));
  return *this;
}

bool Job::has_op(const std::string& name) const { return flowrun::has_op(state_->source, name); }

Job& Job::read_from(const std::string& name, Slices slices) {
  state_->bindings.inputs[name] = std::move(slices);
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

Job& Job::write_to(const std::string& name, std::function<void(const Array&)> take,
                   std::optional<Array> like) {
  state_->bindings.outputs[name] = {
      [take = std::move(take)](const Array& frames, const Stopping&) { take(frames); },
      {},
      std::move(like)};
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

}  // namespace flowrun
