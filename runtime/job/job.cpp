#include "runtime/job/jobs.hpp"

#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

constexpr size_t kMaxNodes = 2000;

Item section(const Args& top, std::string_view key) {
  return top.has(key) ? top[key].item() : Item{};
}

// Flags beat the job file.
Item with_flags(Item runtime, const std::map<std::string, std::string>& flags) {
  if (runtime.form == Item::Form::null) runtime.form = Item::Form::map;
  for (const auto& [key, text] : flags) {
    std::string flag = "--" + key;
    std::ranges::replace(flag, '_', '-');
    const size_t k = std::ranges::find(runtime.keys, key, &Item::text) - runtime.keys.begin();
    if (k == runtime.keys.size()) {
      runtime.keys.push_back(Item::scalar(key, {flag}));
      runtime.items.emplace_back();
    }
    runtime.items[k] = Item::scalar(text, {flag});
  }
  return runtime;
}

JobSpec make_job(const JobSource& source, const Args& top, const Params& params) {
  Item nodes = substitute(top["nodes"].item(), params);
  if (nodes.form != Item::Form::list || nodes.items.empty() || nodes.items.size() > kMaxNodes) {
    top["nodes"].refuse(
        fmt::format("expected a list of 1 to {} nodes, each starting with '- '", kMaxNodes));
  }
  const Item runtime = with_flags(substitute(section(top, "runtime"), params), source.settings);
  return {source.folder, std::move(nodes.items), numeric_params(params), parse_settings(runtime)};
}

Params params_of_match(const std::string& name, const std::filesystem::path& path,
                       const Location& at) {
  return {{name, Item::scalar(path, at)},
          {name + ".stem", Item::scalar(path.stem(), at)},
          {name + ".dir", Item::scalar(path.has_parent_path() ? path.parent_path() : ".", at)}};
}

}  // namespace

JobSource JobSource::from_file(const std::string& path) {
  return {read_small_file(path), path, std::filesystem::path{path}.parent_path()};
}

const std::vector<Key>& job_keys() {
  static const std::vector<Key> kKeys{
      {"params", Key::Takes::anything,
       "Names and defaults; name=value on the command line overrides them."},
      {"each", Key::Takes::anything, "One name and a glob; the job runs once for each match."},
      {"nodes", Key::Takes::anything,
       "The ops. Each reads the one above it unless `in` says otherwise.", "", true},
      {"runtime", Key::Takes::anything, "Devices, memory caps and concurrency."}};
  return kKeys;
}

std::vector<JobSpec> load_jobs(const JobSource& source) {
  const Item root = parse_yaml(source.text, source.name);
  const Args top{root, "a job", job_keys()};
  const Item declared = section(top, "params");
  if (!top.has("each")) return {make_job(source, top, resolve_params(declared, source.params, {}))};

  const Item each = top["each"].item();
  if (each.keys.size() != 1)
    top["each"].refuse("expected one name and a glob, as in {input: \"*.bin\"}");
  const std::string& name = each.keys[0].text;
  Params given = source.params;
  const auto replacement = given.extract(name);
  const Params outside = resolve_params(declared, given, params_of_match(name, "", each.at));
  const Field patterns{"each",
                       replacement ? replacement.mapped() : substitute(each.items[0], outside)};
  const std::string pattern = patterns.text();

  std::vector<JobSpec> jobs;
  for (const std::string& match : patterns.blame([&] { return expand_glob(pattern); })) {
    jobs.push_back(make_job(
        source, top, resolve_params(declared, given, params_of_match(name, match, each.at))));
    jobs.back().each_pattern = pattern;
    jobs.back().each_match = match;
  }
  return jobs;
}

}  // namespace flowrun
