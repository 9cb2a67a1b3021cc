#include "runtime/engine/claims.hpp"

#include <ranges>

#include "runtime/io/formats/format.hpp"
#include "runtime/io/output_folder.hpp"
#include "runtime/plan/wiring.hpp"

namespace flowrun {
namespace {

void add_named_files(const Field& field, Key::Takes takes, const JobSpec& job,
                     LoweringState& files) {
  if (takes == Key::Takes::inputs) {
    for (const Field& entry : field.list()) {
      for (const std::string& path : expand_glob(entry.text()))
        files.read_paths.emplace_back(path, FileVersion{});
    }
    return;
  }
  if (is_stream(field.text())) return;
  const std::filesystem::path target = place_of(field.text());
  if (std::error_code absent; !std::filesystem::is_directory(target, absent) &&
                              !OutputFile{target, OutputFile::Existing::fill}.is_regular())
    return;
  files.written_paths.emplace_back(target, field.item().at);
  if (glob_matches(job.each_pattern, field.text())) {
    field.refuse(fmt::format(
        "'{}' would match the pattern of 'each', so the next run would read it", field.text()));
  }
}

// The files that a job's keys name.
LoweringState named_files(const JobSpec& job, const Wiring& wiring) {
  LoweringState files{};
  for (const WiredNode& node : wiring.nodes) {
    for (const Key& key : node.op->keys) {
      const Item* item = job.nodes[node.position].find(key.name);
      if (key.takes != Key::Takes::inputs && key.takes != Key::Takes::output) continue;
      try {
        if (item != nullptr && item->form != Item::Form::null)
          add_named_files({key.name, *item}, key.takes, job, files);
      } catch (const JobError&) {
        throw;
      } catch (const InputError&) {
        continue;  // that is the trouble of one run, which will report it
      }
    }
  }
  return files;
}

// A container may keep its data in other files. Which of its arrays a node reads is told by
// `dataset`, so each input is tried with each of the job's.
std::vector<InputFile> files_behind_inputs(const JobSpec& job, const LoweringState& named) {
  std::set<std::string> datasets;
  for (const Item& node : job.nodes) {
    if (const Item* dataset = node.find("dataset")) datasets.insert(dataset->text);
  }
  datasets.insert("");
  std::vector<InputFile> files;
  for (const InputFile& input : named.read_paths) {
    for (const std::string& dataset : datasets)
      std::ranges::move(files_behind(input.path(), dataset), std::back_inserter(files));
  }
  return files;
}

}  // namespace

Claims::Claims(const Jobs& jobs, const Registry& registry) : jobs_{jobs} {
  const Wiring wiring = wire(jobs.front(), registry);
  std::vector<Outputs> outputs(jobs.size());
  const auto exists = [](const auto& written) { return FileVersion::of(written.first).exists(); };
  std::atomic<bool> replaces = false;
  std::vector<char> looked_behind(jobs.size());
  each_in_parallel(jobs.size(), [&](size_t k) {
    const JobSpec job = jobs[k];
    LoweringState files = named_files(job, wiring);
    add_inputs(files.read_paths);
    if (replaces || std::ranges::any_of(files.written_paths, exists)) {
      replaces = true;
      add_inputs(files_behind_inputs(job, files));
      looked_behind[k] = 1;
    }
    outputs[k] = std::move(files.written_paths);
  });
  each_in_parallel(replaces ? jobs.size() : 0, [&](size_t k) {
    if (looked_behind[k] != 0) return;
    const JobSpec job = jobs[k];
    add_inputs(files_behind_inputs(job, named_files(job, wiring)));
  });
  for (size_t k = 0; k < jobs.size(); ++k) add_outputs(k, std::exchange(outputs[k], {}));
}

void Claims::add_inputs(std::span<const InputFile> files) {
  for (const InputFile& file : files) {
    const std::optional<FileIdentity> identity = identity_of_file(file.path());
    const std::scoped_lock lock{mutex_};
    if (identity) inputs_.insert(*identity);
  }
}

void Claims::add_outputs(size_t job, const Outputs& outputs) {
  for (const auto& [path, at] : outputs) {
    if (is_stream(path)) continue;
    if (const auto identity = identity_of_file(path); identity && inputs_.contains(*identity))
      throw JobError{at,
                     fmt::format("the output '{}' is also an input; write to another file", path)};
    const std::scoped_lock lock{mutex_};
    const size_t first = writers_.try_emplace(path, job).first->second;
    if (first == job) continue;
    throw JobError{at, fmt::format("'{}' would be written twice, for '{}' and for '{}'", path,
                                   jobs_.match(first), jobs_.match(job))};
  }
}

std::vector<std::string> Claims::outputs() const {
  const auto paths = std::views::keys(writers_);
  return {paths.begin(), paths.end()};
}

}  // namespace flowrun
