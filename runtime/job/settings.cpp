#include "runtime/job/settings.hpp"

#include <charconv>
#include <filesystem>
#include <ranges>
#include <utility>

#include "runtime/device/host_memory.hpp"

namespace flowrun {
namespace {

using Takes = Key::Takes;

void add_device(const Field& field, const std::string& name, Settings& settings) {
  if (name == "cpu" || name == "cuda:all") {
    if (std::exchange(name == "cpu" ? settings.cpu_helps : settings.all_gpus, true))
      field.refuse(fmt::format("'{}' is named twice", name));
    return;
  }
  if (name.starts_with("cuda:")) {
    const char* end = name.data() + name.size();
    int& gpu = settings.gpus.emplace_back();
    const auto parsed = std::from_chars(name.data() + 5, end, gpu);
    if (parsed.ec == std::errc{} && parsed.ptr == end && gpu >= 0) return;
  }
  field.refuse(fmt::format(
      "'{}' is unknown; choose from auto, cpu, cuda, cuda:N, cuda:all, or a list such as "
      "cuda:0,cuda:1,cpu",
      name));
}

void parse_devices(const Field& field, Settings& settings) {
  constexpr size_t kMostDevices = 64;
  std::vector<std::string> names;
  for (const Field& entry : field.list()) {
    const std::string text = entry.text();
    for (const auto part : std::views::split(text, ',')) {
      const auto first =
          std::ranges::find_if(part, [](unsigned char c) { return std::isspace(c) == 0; });
      names.emplace_back(first, part.end());
    }
    if (text.empty()) names.emplace_back();
  }
  if (names.empty() || names.size() > kMostDevices)
    field.refuse(fmt::format("expected 1 to {} devices", kMostDevices));
  if (names.size() == 1 && names[0] == "auto") return;
  const bool any_gpu = std::erase(names, "cuda") > 0;
  for (const std::string& name : names) add_device(field, name, settings);
  const int kinds =
      (any_gpu ? 1 : 0) + (settings.all_gpus ? 1 : 0) + (settings.gpus.empty() ? 0 : 1);
  if (kinds > 1)
    field.refuse("name the GPUs in one way: as cuda, as cuda:all, or by their numbers");
  settings.place = kinds == 0 ? Place::cpu : Place::cuda;
  settings.cpu_helps = settings.cpu_helps && kinds > 0;
}

// The first choice is the default.
template <class Enum>
Enum chosen(const Args& args, std::string_view key) {
  if (!args.has(key)) return Enum{};
  const auto& choices = std::ranges::find(runtime_keys(), key, &Key::name)->choices;
  return static_cast<Enum>(std::ranges::find(choices, args[key].text()) - choices.begin());
}

std::optional<int64_t> size_of(const Args& args, std::string_view key) {
  if (!args.has(key)) return std::nullopt;
  if (args[key].size() == 0) args[key].refuse("must be more than 0");
  return args[key].size();
}

std::optional<int> count_of(const Args& args, std::string_view key) {
  if (!args.has(key)) return std::nullopt;
  return static_cast<int>(args[key].integer(1, 1024));
}

}  // namespace

const std::vector<Key>& runtime_keys() {
  static const std::vector<Key> kKeys{
      {"threads_per_block", Takes::integer,
       "Threads in each block of a GPU kernel, a multiple of 32."},
      {"items_per_thread", Takes::integer, "Elements for each thread of a GPU kernel."},
      {"device", Takes::anything,
       "`cpu`, `cuda`, `cuda:N`, `cuda:all`, or a list such as `cuda:0,cuda:1,cpu`; `auto` chooses "
       "from the job's cost.",
       "auto"},
      {"device_memory", Takes::size,
       "Hard cap on each GPU's memory. By default, 90% of what is free."},
      {"host_memory", Takes::size,
       "Hard cap on host buffers. By default, half of what is available."},
      {"chunk", Takes::size, "Input bytes per chunk, rounded to what the ops and the caps allow."},
      {"in_flight", Takes::integer, "The most chunks in flight in each segment, on each device."},
      {"threads", Takes::integer, "CPU workers. By default, one for each core."},
      {"pattern",
       Takes::choice,
       "`sync` finishes each chunk before starting the next.",
       "async",
       false,
       {"async", "sync"}},
      {"scheme",
       Takes::choice,
       "Who feeds the GPUs: all the CPU workers, one thread for all, or one thread for each.",
       "shared",
       false,
       {"shared", "single", "paired"}},
      {"io",
       Takes::choice,
       "Whether files bypass the page cache. With `auto`, large outputs and large uncached inputs "
       "do.",
       "auto",
       false,
       {"auto", "direct", "buffered"}},
      {"io_engine",
       Takes::choice,
       "`auto` uses io_uring where it is allowed, and threads elsewhere.",
       "auto",
       false,
       {"auto", "threads"}},
      {"transfer",
       Takes::choice,
       "How data crosses the bus. With `mapped`, kernels use host memory directly.",
       "auto",
       false,
       {"auto", "pinned", "pageable", "mapped"}},
      {"decode",
       Takes::choice,
       "Where compressed chunks are decoded. `auto` is the CPU, since the GPU's decoders have not "
       "yet run on a GPU.",
       "auto",
       false,
       {"auto", "cpu", "device"}},
      {"latency", Takes::text, "How long a slow pipe's data may wait for a chunk to fill.",
       "100ms"},
      {"checkpoint", Takes::text,
       "The time between checkpoints, or `off`. By default 5 s, or longer if they are large."},
      {"scratch", Takes::text, "Folder for spill files. By default, beside the output."},
  };
  return kKeys;
}

std::span<const Key> tuning_keys() { return std::span{runtime_keys()}.first(2); }

Tuning parse_tuning(const Args& args, Tuning fallback) {
  const Tuning tuning{count_of(args, "threads_per_block").value_or(fallback.threads_per_block),
                      count_of(args, "items_per_thread").value_or(fallback.items_per_thread)};
  if (tuning.threads_per_block % 32 != 0)
    args["threads_per_block"].refuse("must be a multiple of 32");
  return tuning;
}

int64_t Settings::host_cap() const {
  return host_memory ? *host_memory : available_host_memory() / 2;
}

void require_single_run(const Settings& settings, std::string_view reason) {
  if (settings.ranks == 1 && !settings.trial) return;
  throw InputError{fmt::format("{}, so this job can't be {}", reason,
                               settings.trial ? "tuned" : "split across ranks")};
}

Settings parse_settings(const Item& runtime) {
  const Args args{runtime, "runtime", runtime_keys()};
  Settings settings;
  parse_devices(args["device"], settings);
  settings.device_memory = size_of(args, "device_memory");
  settings.host_memory = size_of(args, "host_memory");
  settings.chunk = size_of(args, "chunk");
  settings.in_flight = count_of(args, "in_flight");
  settings.threads = count_of(args, "threads");
  settings.tuning = parse_tuning(args, {});
  settings.synchronous = chosen<bool>(args, "pattern");
  settings.scheme = chosen<Scheme>(args, "scheme");
  settings.io = chosen<IoMode>(args, "io");
  settings.io_uring = !chosen<bool>(args, "io_engine");
  settings.transfer = chosen<Transfer>(args, "transfer");
  settings.decode = chosen<Decode>(args, "decode");
  settings.latency = args["latency"].seconds();
  if (const std::optional<Field> interval = args.find("checkpoint")) {
    settings.checkpoint = interval->text() == "off" ? 0 : interval->seconds();
  }
  if (args.has("scratch")) {
    settings.scratch = args["scratch"].text();
    if (!std::filesystem::is_directory(settings.scratch)) {
      args["scratch"].refuse(fmt::format("'{}' is not a folder", settings.scratch));
    }
  }
  return settings;
}

}  // namespace flowrun
