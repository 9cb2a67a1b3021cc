#include "runtime/job/settings.hpp"

#include <charconv>
#include <filesystem>

namespace flowrun {
namespace {

using Takes = Key::Takes;

void parse_device(const Field& field, Settings& settings) {
  const std::string name = field.text();
  if (name == "auto") return;
  settings.place = name == "cpu" ? Place::cpu : Place::cuda;
  if (name == "cpu" || name == "cuda") return;
  if (name.starts_with("cuda:")) {
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + 5, end, settings.gpu);
    if (parsed.ec == std::errc{} && parsed.ptr == end && settings.gpu >= 0) return;
  }
  field.refuse(fmt::format("'{}' is unknown; choose from auto, cpu, cuda, cuda:N", name));
}

template <class Enum>
Enum chosen(const Args& args, std::string_view key) {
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
      {"device", Takes::text, "`cpu`, `cuda` or `cuda:N`; `auto` chooses from the job's cost.",
       "auto"},
      {"device_memory", Takes::size, "Hard cap on GPU memory. By default, 90% of what is free."},
      {"host_memory", Takes::size,
       "Hard cap on host buffers. By default, half of what is available."},
      {"chunk", Takes::size, "Input bytes per chunk, rounded to what the ops and the caps allow."},
      {"in_flight", Takes::integer, "The most chunks in flight in each segment."},
      {"threads", Takes::integer, "CPU workers. By default, one for each core."},
      {"pattern",
       Takes::choice,
       "`sync` finishes each chunk before starting the next.",
       "async",
       false,
       {"async", "sync"}},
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

Settings parse_settings(const Item& runtime) {
  const Args args{runtime, "runtime", runtime_keys()};
  Settings settings;
  parse_device(args["device"], settings);
  settings.device_memory = size_of(args, "device_memory");
  settings.host_memory = size_of(args, "host_memory");
  settings.chunk = size_of(args, "chunk");
  settings.in_flight = count_of(args, "in_flight");
  settings.threads = count_of(args, "threads");
  settings.tuning = parse_tuning(args, {});
  settings.synchronous = args["pattern"].text() == "sync";
  settings.io = chosen<IoMode>(args, "io");
  settings.io_uring = args["io_engine"].text() == "auto";
  settings.transfer = chosen<Transfer>(args, "transfer");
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
