#include "runtime/job/jobs.hpp"

#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

constexpr size_t kMaxNodes = 50000;

const Item& section(const Item& root, std::string_view key) {
  static const Item kAbsent;
  const Item* found = root.find(key);
  return found != nullptr && found->form != Item::Form::null ? *found : kAbsent;
}

void spell_out(const Item& item, std::string& to) {
  const size_t head = item.text.size() << 2 | static_cast<size_t>(item.form);
  to.append(reinterpret_cast<const char*>(&head), sizeof head).append(item.text);
  for (const Item& key : item.keys) spell_out(key, to);
  for (const Item& entry : item.items) spell_out(entry, to);
  if (item.form != Item::Form::scalar) to.append(sizeof head, '\xff');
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

JobSpec make_job(const JobSource& source, const Item& root, const Params& params) {
  Item nodes = substitute(section(root, "nodes"), params);
  if (nodes.form != Item::Form::list || nodes.items.empty() || nodes.items.size() > kMaxNodes) {
    Field{"nodes", section(root, "nodes")}.refuse(
        fmt::format("expected a list of 1 to {} nodes, each starting with '- '", kMaxNodes));
  }
  const Item runtime = with_flags(substitute(section(root, "runtime"), params), source.settings);
  return {source.folder, std::move(nodes.items), numeric_params(params), parse_settings(runtime)};
}

Params params_of_match(const std::string& name, const std::filesystem::path& path,
                       const Location& at) {
  return {{name, Item::scalar(path, at)},
          {name + ".stem", Item::scalar(path.stem(), at)},
          {name + ".dir", Item::scalar(path.has_parent_path() ? path.parent_path() : ".", at)}};
}

// A match has a few entries in lists and trees, and so has each file that its run names.
int64_t bytes_to_list(const std::vector<std::string>& matches, const JobSpec& job) {
  constexpr int64_t kBytesForEntries = 160;
  int64_t bytes = 0;
  for (const std::string& match : matches) bytes += kBytesForEntries + 2 * std::ssize(match);
  const auto names_a_file = [](const Item& node) { return node.find("path") != nullptr; };
  return bytes * (1 + std::ranges::count_if(job.nodes, names_a_file));
}

}  // namespace

JobSource JobSource::from_file(const std::string& path) {
  return {read_small_file(path), path, std::filesystem::path{path}.parent_path()};
}

std::string JobSource::identity() const {
  std::string all;
  all.reserve(KiB / 2);
  all += text;
  if (text.empty() && data) spell_out(*data, all);
  for (const auto& [key, value] : params) spell_out(value, all.append("\n").append(key));
  return all;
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

Jobs::Jobs(const JobSource& source)
    : source_{source},
      root_{source.data ? source.data
                        : std::make_shared<Item>(parse_yaml(source.text, source.name))},
      given_{source.params} {
  const Args top{*root_, "a job", job_keys()};
  const Item& declared = section(*root_, "params");
  if (!top.has("each")) {
    front_ = make_job(source, *root_, resolve_params(declared, given_, {}));
    return;
  }

  const Item each = top["each"].item();
  if (each.keys.size() != 1)
    top["each"].refuse("expected one name and a glob, as in {input: \"*.bin\"}");
  const std::string& name = each.keys[0].text;
  const auto replacement = given_.extract(name);
  const Params outside = resolve_params(declared, given_, params_of_match(name, "", each.at));
  const Field patterns{"each",
                       replacement ? replacement.mapped() : substitute(each.items[0], outside)};
  pattern_ = patterns.text();
  matches_ = patterns.blame([&] { return expand_glob(pattern_); });
  front_ = of_match(0);
  front_.listed_bytes = listed_bytes_ = bytes_to_list(matches_, front_);
}

JobSpec Jobs::operator[](size_t k) const { return k == 0 ? front_ : of_match(k); }

JobSpec Jobs::of_match(size_t k) const {
  const Item& each = *root_->find("each");
  JobSpec job = make_job(source_, *root_,
                         resolve_params(section(*root_, "params"), given_,
                                        params_of_match(each.keys[0].text, matches_[k], each.at)));
  job.each_pattern = pattern_;
  job.each_match = matches_[k];
  job.listed_bytes = listed_bytes_;
  for (const auto& change : changes_) change(job.settings);
  return job;
}

void Jobs::change_settings(std::function<void(Settings&)> change) {
  changes_.emplace_back(std::move(change))(front_.settings);
}

void Jobs::keep_every(size_t first, size_t step) {
  std::vector<std::string> kept;
  for (size_t k = first; k < matches_.size(); k += step) kept.push_back(std::move(matches_[k]));
  matches_ = std::move(kept);
  front_ = of_match(0);
}

}  // namespace flowrun
