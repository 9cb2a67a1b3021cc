#include "apps/lib/c_support.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

thread_local std::string last_error;

Setting from_c(const flowrun_setting& setting) {
  if (setting.text != nullptr) return setting.text;
  const std::span entries{setting.count > 0 ? given(setting.entries) : nullptr, setting.count};
  if (setting.brackets == '{') {
    std::vector<std::pair<std::string, Setting>> map;
    map.reserve(entries.size());
    for (const flowrun_setting& entry : entries) map.emplace_back(given(entry.key), from_c(entry));
    return Setting::map(std::move(map));
  }
  if (setting.brackets == '[') {
    std::vector<Setting> list;
    list.reserve(entries.size());
    for (const flowrun_setting& entry : entries) list.push_back(from_c(entry));
    return Setting::list(std::move(list));
  }
  if (setting.brackets != 0 || !entries.empty())
    throw InputError{"a setting's `brackets` must be '[' for a list, or '{' for a map"};
  return {};
}

const char* of_field(const flowrun_array* array, std::vector<std::string> Array::* list, size_t k) {
  if (array == nullptr || array->owner == nullptr) return nullptr;
  const std::vector<std::string>& entries = static_cast<const Owner*>(array->owner)->array.*list;
  return k < entries.size() ? entries[k].c_str() : nullptr;
}

template <class Channel>
const Channel& named(const std::map<std::string, Channel>& channels, const char* name) {
  const auto found = channels.find(given(name));
  if (found == channels.end())
    throw InputError{fmt::format("no inlet or outlet was made for '{}'", name)};
  return found->second;
}

int64_t checked(int64_t result, const std::string& name) {
  if (result < 0) throw Error{fmt::format("the callback for '{}' failed with {}", name, result)};
  return result;
}

}  // namespace

flowrun_status failed(flowrun_status status, const char* message) {
  last_error = message;
  return status;
}

}  // namespace flowrun

using namespace flowrun;

const char* flowrun_version() { return version(); }
const char* flowrun_error() { return last_error.c_str(); }

flowrun_status flowrun_parse_size(const char* text, int64_t* bytes) {
  return guarded([&] { *given(bytes) = parse_size(given(text)); });
}

flowrun_status flowrun_engine_new(int64_t device_memory, int64_t host_memory,
                                  void (*log)(void*, const char*), void* context,
                                  flowrun_engine** engine) {
  return guarded([&] {
    EngineOptions options;
    if (device_memory != 0) options.device_memory = device_memory;
    if (host_memory != 0) options.host_memory = host_memory;
    if (log != nullptr) options.log = [=](const std::string& text) { log(context, text.c_str()); };
    given(engine);
    *engine = new flowrun_engine{Engine{options}};
  });
}

void flowrun_engine_free(flowrun_engine* engine) { delete engine; }

flowrun_status flowrun_job_load(const char* file, flowrun_job** job) {
  return guarded([&] {
    given(job);
    *job = new flowrun_job{Job::load(given(file))};
  });
}

flowrun_status flowrun_job_parse(const char* yaml, const char* folder, flowrun_job** job) {
  return guarded([&] {
    given(job);
    *job = new flowrun_job{Job::parse(given(yaml), folder != nullptr ? folder : "")};
  });
}

flowrun_status flowrun_job_build(const flowrun_setting* whole, flowrun_job** job) {
  return guarded([&] {
    given(job);
    *job = new flowrun_job{Job::build(from_c(*given(whole)))};
  });
}

flowrun_status flowrun_job_copy(flowrun_job* original, flowrun_job** job) {
  return guarded([&] {
    given(job);
    *job = new flowrun_job{given(original)->job.copy()};
  });
}

void flowrun_job_free(flowrun_job* job) { delete job; }

flowrun_status flowrun_set_param(flowrun_job* job, const char* name, const char* value) {
  return guarded([&] { given(job)->job.param(given(name), given(value)); });
}

flowrun_status flowrun_set_runtime(flowrun_job* job, const char* key, const char* value) {
  return guarded([&] { given(job)->job.runtime(given(key), given(value)); });
}

flowrun_status flowrun_read_from(flowrun_job* job, const char* name, const flowrun_array* array) {
  return guarded([&] { given(job)->job.read_from(given(name), from_c(array)); });
}

flowrun_status flowrun_write_to(flowrun_job* job, const char* name, const flowrun_array* array) {
  return guarded([&] { given(job)->job.write_to(given(name), from_c(array)); });
}

flowrun_status flowrun_collect(flowrun_job* job, const char* name) {
  return guarded([&] { given(job)->job.collect(given(name)); });
}

flowrun_status flowrun_inlet(flowrun_job* job, const char* name) {
  return guarded([&] { job->inlets[name] = given(job)->job.inlet(given(name)); });
}

flowrun_status flowrun_inlet_like(flowrun_job* job, const char* name, const flowrun_array* like) {
  return guarded([&] { job->inlets[name] = given(job)->job.inlet(given(name), from_c(like)); });
}

flowrun_status flowrun_outlet(flowrun_job* job, const char* name) {
  return guarded([&] { job->outlets[name] = given(job)->job.outlet(given(name)); });
}

flowrun_status flowrun_read_callback(flowrun_job* job, const char* name,
                                     int64_t (*fill)(void*, void*, size_t), void* context) {
  return guarded([&] {
    const std::string own = given(name);
    given(job)->job.read_from(own, [=, call = given(fill)](std::span<std::byte> to) {
      return static_cast<size_t>(checked(call(context, to.data(), to.size()), own));
    });
  });
}

flowrun_status flowrun_write_callback(flowrun_job* job, const char* name,
                                      int (*take)(void*, const flowrun_array*), void* context) {
  return flowrun_write_slices(job, name, nullptr, take, context);
}

flowrun_status flowrun_read_slices(flowrun_job* job, const char* name, const flowrun_array* like,
                                   const int64_t* chunks,
                                   int (*load)(void*, const int64_t*, const flowrun_array*),
                                   void* context) {
  return guarded([&] {
    const std::string own = given(name);
    const Array type = from_c(like);
    Slices slices{type.dtype, type.shape};
    if (chunks != nullptr) slices.chunks.assign(chunks, chunks + type.shape.size());
    slices.load = [=, call = given(load)](const std::vector<int64_t>& origin, const Array& to) {
      Owner owner{to};
      const flowrun_array view = owner.view();
      checked(call(context, origin.data(), &view), own);
    };
    given(job)->job.read_from(own, std::move(slices));
  });
}

flowrun_status flowrun_write_slices(flowrun_job* job, const char* name, const flowrun_array* like,
                                    int (*take)(void*, const flowrun_array*), void* context) {
  return guarded([&] {
    const std::string own = given(name);
    const auto show = [=, call = given(take)](const Array& frames) {
      Owner owner{frames};
      const flowrun_array view = owner.view();
      checked(call(context, &view), own);
    };
    given(job)->job.write_to(own, show,
                             like != nullptr ? std::optional{from_c(like)} : std::nullopt);
  });
}

flowrun_status flowrun_on_progress(flowrun_job* job, void (*show)(void*, double, int64_t, double),
                                   void* context) {
  return guarded([&] {
    given(job)->job.on_progress([=, call = given(show)](const Progress& progress) {
      call(context, progress.seconds, progress.bytes, progress.fraction.value_or(-1));
    });
  });
}

flowrun_status flowrun_on_log(flowrun_job* job, flowrun_log_level least,
                              void (*take)(void*, flowrun_log_level, const char*), void* context) {
  return guarded([&] {
    const auto sink = [=, call = given(take)](LogLevel level, const std::string& text) {
      call(context, static_cast<flowrun_log_level>(level), text.c_str());
    };
    given(job)->job.on_log(static_cast<LogLevel>(least), sink);
  });
}

flowrun_status flowrun_run(flowrun_engine* engine, flowrun_job* job) {
  return guarded([&] {
    job->report = given(engine)->engine.run(given(job)->job);
    job->json.clear();
  });
}

flowrun_status flowrun_run_if_small(flowrun_engine* engine, flowrun_job* job) {
  return guarded([&] {
    job->report = given(engine)->engine.run_if_small(given(job)->job);
    job->json.clear();
    return job->report ? FLOWRUN_OK : FLOWRUN_NOT_SMALL;
  });
}

flowrun_status flowrun_plan(flowrun_engine* engine, flowrun_job* job, flowrun_job_plan* plan) {
  return guarded([&] {
    given(plan);
    const JobPlan& own = job->plan = given(engine)->engine.plan(given(job)->job);
    job->node_types.clear();
    for (const NodeType& node : own.nodes) {
      job->node_types.push_back({node.op.c_str(), node.name.c_str(), node.dtype.c_str(),
                                 static_cast<int>(node.shape.size()), node.shape.data()});
    }
    *plan = {own.nodes.size(), job->node_types.data(), own.passes,
             own.device_bytes, own.host_bytes,         own.text.c_str()};
  });
}

flowrun_status flowrun_push(flowrun_job* job, const char* name, const flowrun_array* block) {
  return guarded([&] {
    return named(given(job)->inlets, name).push(from_c(block)) ? FLOWRUN_OK : FLOWRUN_ENDED;
  });
}

flowrun_status flowrun_close(flowrun_job* job, const char* name) {
  return guarded([&] { named(given(job)->inlets, name).close(); });
}

flowrun_status flowrun_pull(flowrun_job* job, const char* name, double seconds,
                            flowrun_array* frames) {
  return guarded([&] {
    given(frames);
    const Outlet& outlet = named(given(job)->outlets, name);
    if (seconds >= 0 && !outlet.wait_for(std::chrono::duration<double>{seconds}))
      return FLOWRUN_TIMEOUT;
    std::optional<Array> pulled = outlet.pull();
    if (!pulled) return FLOWRUN_ENDED;
    *frames = (new Owner{*std::move(pulled)})->view();
    return FLOWRUN_OK;
  });
}

void flowrun_cancel(flowrun_job* job) {
  if (job != nullptr) job->job.cancel();
}

const char* flowrun_report(const flowrun_job* job) {
  if (job == nullptr || !job->report) return "";
  const std::scoped_lock lock{job->spelling};
  if (job->json.empty()) job->json = job->report->json();
  return job->json.c_str();
}

flowrun_status flowrun_result(flowrun_job* job, const char* name, flowrun_array* array) {
  return guarded([&] {
    given(array);
    *array = (new Owner{given(job)->job.result(given(name))})->view();
  });
}

const char* flowrun_field_name(const flowrun_array* array, size_t k) {
  return of_field(array, &Array::fields, k);
}

const char* flowrun_field_dtype(const flowrun_array* array, size_t k) {
  return of_field(array, &Array::field_dtypes, k);
}

void flowrun_array_free(flowrun_array* array) {
  if (array == nullptr) return;
  delete static_cast<Owner*>(array->owner);
  *array = {};
}
