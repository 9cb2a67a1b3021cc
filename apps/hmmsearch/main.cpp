// flowrun-hmmsearch: HMMER's command line, turned into a job of two nodes.
#include <malloc.h>
#include <tbb/global_control.h>

#include <iostream>

#include "apps/flowrun/cli.hpp"
#include "kernels/ops.hpp"
#include "runtime/base/text.hpp"
#include "runtime/base/workers.hpp"

namespace flowrun {
namespace {

using Values = std::map<std::string, std::string>;

// Flags that take no value, and the keys of `op: hmmsearch` that they set.
const std::map<std::string, Values> kSwitches{
    {"--acc", {{"acc", "true"}}},
    {"--cut_ga", {{"cut", "GA"}}},
    {"--cut_nc", {{"cut", "NC"}}},
    {"--cut_tc", {{"cut", "TC"}}},
    {"--max", {{"F1", "1"}, {"F2", "1"}, {"F3", "1"}, {"bias", "false"}}},
    {"--noali", {{"alignments", "false"}}},
    {"--nobias", {{"bias", "false"}}},
    {"--nonull2", {{"null2", "false"}}},
    {"--notextw", {{"textw", "0"}}}};

// These set the key of their own name, as do the runtime's.
const std::vector<std::string> kOptions{
    "--tblout", "--domtblout", "-E",        "-T",          "--domE",          "--domT", "--incE",
    "--incT",   "--incdomE",   "--incdomT", "-Z",          "--domZ",          "--F1",   "--F2",
    "--F3",     "--seed",      "--textw",   "--intervals", "--interval-count"};

std::string key_of(const std::string& flag) {
  std::string key = flag.substr(flag.find_first_not_of('-'));
  std::ranges::replace(key, '-', '_');
  return key;
}

std::string flag_of(const Key& key) {
  std::string flag = "--" + key.name;
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::string help(const OpSpec& op) {
  std::string text = R"(Searches protein sequences with profiles, as HMMER's hmmsearch does.

  flowrun-hmmsearch [flags] MODELS TARGETS

Either file may be compressed with gzip or Zstandard, and one may be - for standard input.

  -o FILE                     Writes the main text here instead of to standard output.
  --noali                     Leaves alignments out of it.
  --notextw                   Doesn't limit its width.
  --acc                       Names models by their accessions in alignments.
  --cut_ga --cut_tc --cut_nc  Takes all thresholds from that line of each model.
  --max                       Turns the filters off.
  --nobias                    Turns the bias filter off.
  --nonull2                   Doesn't correct scores for biased composition.
  --cpu N                     The same as --threads.
  --tformat fasta             The only format of targets.
  --report FILE               Writes what the run did, as JSON.
  --trace FILE                Writes a trace for Perfetto.
)";
  for (const std::string& flag : kOptions) {
    text += fmt::format("  {:<28}{}\n", flag + " VALUE",
                        std::ranges::find(op.keys, key_of(flag), &Key::name)->help);
  }
  for (const Key& key : runtime_keys())
    text += fmt::format("  {:<28}{}\n", flag_of(key) + " VALUE", key.help);
  return text;
}

class CommandLine {
 public:
  explicit CommandLine(std::span<char*> words) : words_{words} {
    for (bool flags = true; !words_.empty();) {
      const std::string word = next("");
      if (flags && word == "--") {
        flags = false;
      } else if (flags && word.size() > 1 && word[0] == '-') {
        read_flag(word);
      } else {
        arguments.words.push_back(word);
      }
    }
  }

  // Values go in as params, so that none can become job structure. HMMER's callers often open an
  // output first, and read it through that descriptor afterwards.
  JobSource job() {
    if (arguments.words.size() != 2)
      throw InputError{"usage: flowrun-hmmsearch [flags] MODELS TARGETS; see flowrun-hmmsearch -h"};
    set("models", arguments.words[0], "MODELS");
    std::string params = "targets: null";
    std::string keys;
    for (const auto& entry : params_) {
      params += fmt::format(", {}: null", entry.first);
      keys += fmt::format(", {0}: ${0}", entry.first);
    }
    params_["targets"] = Item::scalar(arguments.words[1], {"TARGETS"});
    return {fmt::format("params: {{{}}}\nnodes: [{{op: read, path: $targets, format: fasta}}, "
                        "{{op: hmmsearch, in_place: true{}}}]\n",
                        params, keys),
            kCommandLine,
            {},
            params_,
            arguments.settings};
  }

  static constexpr const char* kCommandLine = "flowrun-hmmsearch";
  Arguments arguments;
  bool wants_help = false;

 private:
  std::string next(const std::string& flag) {
    if (words_.empty()) throw InputError{fmt::format("{} needs a value", flag)};
    return std::exchange(words_, words_.subspan(1))[0];
  }

  void set(const std::string& key, const std::string& value, const std::string& flag) {
    const auto [earlier, is_new] = flags_.try_emplace(key, flag);
    if (!is_new && earlier->second != flag)
      throw InputError{fmt::format("{} can't be combined with {}", flag, earlier->second)};
    params_[key] = key == "intervals" ? param_from_text(key, value) : Item::scalar(value, {flag});
  }

  void read_flag(const std::string& word) {
    // A value may be attached, as in --cpu=4 and -E1e-5.
    const bool is_long = word.starts_with("--");
    const std::string flag = word.substr(0, is_long ? word.find('=') : 2);
    const auto value = [&] {
      return flag == word ? next(flag) : word.substr(flag.size() + (is_long ? 1 : 0));
    };
    if (word == "-h" || word == "--help") {
      wants_help = true;
    } else if (kSwitches.contains(word)) {
      for (const auto& [key, setting] : kSwitches.at(word)) set(key, setting, word);
    } else if (flag == "-o" || std::ranges::count(kOptions, flag) > 0) {
      set(flag == "-o" ? "output" : key_of(flag), value(), flag);
    } else if (flag == "--cpu") {
      const std::string count = value();
      arguments.settings["threads"] = count == "0" ? "1" : count;
    } else if (flag == "--tformat") {
      if (strcasecmp(value().c_str(), "fasta") != 0) throw InputError{"--tformat must be fasta"};
    } else if (flag == "--report" || flag == "--trace") {
      (flag == "--report" ? arguments.report : arguments.trace) = value();
    } else if (std::ranges::count(runtime_keys(), flag, flag_of) > 0) {
      arguments.settings[key_of(flag)] = value();
    } else {
      throw InputError{fmt::format("{} isn't supported; see flowrun-hmmsearch -h", word)};
    }
  }

  std::span<char*> words_;
  Params params_;
  Values flags_;  // that set each key
};

// Starting and ending a thread for each core would add a tenth to a search of a few targets. So the
// other threads wait until one has proved too few.
std::jthread hold_threads_back() {
  constexpr double kSeconds = 0.007;
  auto limit =
      std::make_unique<tbb::global_control>(tbb::global_control::max_allowed_parallelism, 1);
  return std::jthread{[limit = std::move(limit)](const std::stop_token& stop) mutable {
    if (sleep_unless_stopped(kSeconds, stop)) limit.reset();
  }};
}

void search(std::span<char*> words) {
  const Registry registry{read_op(), hmmsearch_op()};
  CommandLine line{words};
  if (line.wants_help) return static_cast<void>(std::cout << help(find_op(registry, "hmmsearch")));
  // oneTBB would warn of a number of threads that is over its limit.
  const std::jthread holder =
      line.arguments.settings.contains("threads") ? std::jthread{} : hold_threads_back();
  Machine machine{cuda_platform()};
  Session session{registry, machine};
  try {
    run_job(session, line.job(), line.arguments);
  } catch (const JobError& error) {
    // A position in the job that was made up here would mean nothing to the user.
    const std::string_view message = error.what();
    if (!message.starts_with(CommandLine::kCommandLine)) throw;
    throw InputError{std::string{message.substr(message.find(": ") + 2)}};
  }
}

}  // namespace
}  // namespace flowrun

int main(int argc, char** argv) {
  // Parsed targets come and go in large blocks, whose pages are worth keeping.
  mallopt(M_MMAP_THRESHOLD, 32 * flowrun::MiB);
  mallopt(M_TRIM_THRESHOLD, flowrun::GiB);
  mallopt(M_TOP_PAD, 16 * flowrun::MiB);
  return flowrun::exit_status_of([&] { flowrun::search(std::span(argv, argc).subspan(1)); });
}
