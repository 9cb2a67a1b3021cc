#include "apps/hmmsearch/command_line.hpp"

#include <sstream>

#include "apps/hmmsearch/flags.hpp"
#include "kernels/hmmsearch/text.hpp"
#include "runtime/base/text.hpp"
#include "runtime/plan/binned.hpp"

namespace flowrun::hmm {
namespace {

const char* name_of(Program program) { return kProgramNames[static_cast<size_t>(program)]; }

std::vector<const Flag*> flags_of(Program program) {
  std::vector<const Flag*> own;
  for (const Flag& flag : kFlags) {
    if ((flag.programs >> static_cast<int>(program) & 1) != 0) own.push_back(&flag);
  }
  return own;
}

std::string flag_of(const Key& key) {
  std::string flag = "--" + key.name;
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::string usage_of(Program program) {
  constexpr std::array kFiles{"MODELS TARGETS", "MODELS QUERIES", "QUERIES TARGETS",
                              "-N 1 QUERIES TARGETS"};
  return fmt::format("flowrun-{} [flags] {}", name_of(program),
                     kFiles[static_cast<size_t>(program)]);
}

class Reader {
 public:
  Reader(Program program, std::span<char*> words) : program_{program}, words_{words} {}

  Request read() && {
    for (bool flags = true; !words_.empty();) {
      const std::string word = next("");
      if (flags && word == "--") {
        flags = false;
      } else if (flags && word.size() > 1 && word[0] == '-') {
        read_flag(word);
      } else {
        files_.push_back(word);
      }
    }
    if (!request_.wants_help && request_.architectures.empty()) make_job();
    return std::move(request_);
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    throw InputError{fmt::format("{}; see flowrun-{} -h", problem, name_of(program_))};
  }

  std::string next(std::string_view flag) {
    if (words_.empty()) refuse(fmt::format("{} needs a value", flag));
    return std::exchange(words_, words_.subspan(1))[0];
  }

  // As in HMMER, any start of a long flag will do that no other shares.
  const Flag& find(const std::string& name) const {
    std::vector<const Flag*> found = flags_of(program_);
    const auto exact = std::ranges::find(found, name, &Flag::name);
    if (exact != found.end()) return **exact;
    std::erase_if(found, [&](const Flag* flag) { return !flag->name.starts_with(name); });
    if (found.empty()) refuse(name + " isn't supported");
    if (found.size() > 1)
      refuse(fmt::format("{} could be {} or {}", name, found[0]->name, found[1]->name));
    return *found[0];
  }

  void read_flag(const std::string& word) {
    // A value may be attached, as in --cpu=4 and -E1e-5.
    const bool is_long = word.starts_with("--");
    const std::string name = word.substr(0, is_long ? word.find('=') : 2);
    const auto value = [&] {
      return name == word ? next(name) : word.substr(name.size() + (is_long ? 1 : 0));
    };
    const auto named_in = [&](const std::vector<Key>& keys) -> std::string {
      const auto found = std::ranges::find(keys, name, flag_of);
      return found != keys.end() ? found->name : "";
    };
    Arguments& arguments = request_.arguments;
    if (word == "-h" || word == "--help") {
      request_.wants_help = true;
    } else if (name == "--report" || name == "--trace") {
      (name == "--report" ? arguments.report : arguments.trace) = value();
    } else if (name == "--compile-for") {
      const Field number{name, Item::scalar(value(), {name})};
      request_.architectures.push_back(static_cast<int>(number.integer(10, 9999)));
    } else if (const std::string setting = named_in(runtime_keys()); !setting.empty()) {
      arguments.settings[setting] = value();
    } else if (const std::string key = named_in(interval_keys()); !key.empty()) {
      params_[key] = param_from_text(key, value());
    } else {
      const Flag& flag = find(name);
      if (!flag.takes_value() && name != word) refuse(fmt::format("{} takes no value", flag.name));
      given_[&flag] = flag.takes_value() ? value() : "";
    }
  }

  void set(const std::string& key, const std::string& value, std::string_view flag) {
    const auto [earlier, is_new] = setters_.try_emplace(key, flag);
    if (!is_new) refuse(fmt::format("{} can't be combined with {}", flag, earlier->second));
    params_[key] = Item::scalar(value, {std::string{flag}});
  }

  void apply(const Flag& flag, const std::string& value) {
    const auto require = [&](std::string_view only) {
      if (lower_case(value) != lower_case(only))
        refuse(fmt::format("{} must be {}", flag.name, only));
    };
    if (flag.name == "--mx") require("BLOSUM62");
    if (flag.name.ends_with("format")) require("fasta");
    if (flag.name == "--cpu")
      request_.arguments.settings.try_emplace("threads", value == "0" ? "1" : value);
    std::istringstream keys{std::string{flag.sets}};
    for (std::string key; keys >> key;) {
      const size_t equals = key.find('=');
      set(key.substr(0, equals), flag.takes_value() ? value : key.substr(equals + 1), flag.name);
    }
  }

  std::string banner_line(const Flag& flag, const std::string& value) const {
    if (flag.takes_value() && value == flag.unshown) return "";
    const auto filled = [&](std::string_view pattern) {
      return fmt::format(fmt::runtime(pattern), value, std::strtod(value.c_str(), nullptr),
                         program_ == Program::hmmscan ? "profile" : "sequence");
    };
    return fmt::format("# {:<32} {}\n", filled(flag.label), filled(flag.shown));
  }

  void require_one_round() const {
    const auto rounds = given_.find(&find("-N"));
    if (rounds != given_.end() && rounds->second == "1") return;
    refuse(fmt::format("only one round of jackhmmer is supported, so it needs -N 1, not {}",
                       rounds != given_.end() ? "-N " + rounds->second : "the default of 5"));
  }

  // Values go in as params, so that none can become job structure. HMMER's callers often open an
  // output first, and read it through that descriptor afterwards.
  void make_job() {
    if (files_.size() != 2) refuse("usage: " + usage_of(program_));
    if (program_ == Program::jackhmmer) require_one_round();
    if (const char* threads = std::getenv("HMMER_NCPU"); threads != nullptr && *threads != 0)
      given_.try_emplace(&find("--cpu"), threads);
    std::string banner;
    std::string command = name_of(program_);
    for (const auto& [flag, value] : given_) {
      apply(*flag, value);
      banner += banner_line(*flag, value);
      print(command, " {}{}{}", flag->name, flag->takes_value() ? " " : "", value);
    }
    print(command, " {} {} ", files_[0], files_[1]);
    if (!banner.empty()) set("banner", banner, "flags");
    set("command", command, "flags");
    set("models", files_[0], "the first file");
    std::string params = "sequences: null";
    std::string keys;
    for (const auto& entry : params_) {
      params += fmt::format(", {}: null", entry.first);
      keys += fmt::format(", {0}: ${0}", entry.first);
    }
    params_["sequences"] = Item::scalar(files_[1], {"the second file"});
    request_.job = {
        fmt::format("params: {{{}}}\nnodes: [{{op: read, path: $sequences, format: fasta}}, "
                    "{{op: hmmsearch, program: {}, in_place: true{}}}]\n",
                    params, name_of(program_), keys),
        kMadeUpJob,
        {},
        params_,
        request_.arguments.settings};
  }

  Program program_;
  std::span<char*> words_;
  std::vector<std::string> files_;
  std::map<const Flag*, std::string> given_;         // so in the order of kFlags
  std::map<std::string, std::string_view> setters_;  // the flag that set each key
  Params params_;
  Request request_;
};

}  // namespace

Request read_command_line(Program program, std::span<char*> words) {
  return Reader{program, words}.read();
}

std::string help_for(Program program, const OpSpec& op) {
  std::string text = fmt::format(R"({}Usage: {}

Either file may be compressed with gzip or Zstandard, and one may be - for standard input.

)",
                                 banner_of(program), usage_of(program));
  const auto add = [&](std::string_view flag, bool takes_value, std::string_view help) {
    print(text, "  {:<28}{}\n", fmt::format("{}{}", flag, takes_value ? " VALUE" : ""), help);
  };
  for (const Flag* flag : flags_of(program)) {
    const auto key =
        std::ranges::find(op.keys, flag->sets.substr(0, flag->sets.find('=')), &Key::name);
    add(flag->name, flag->takes_value(),
        flag->help.empty() ? std::string_view{key->help} : flag->help);
  }
  text += "\nflowrun's own:\n\n";
  add("--report", true, "A file for what the run did, as JSON.");
  add("--trace", true, "A file for a trace for Perfetto.");
  add("--compile-for", true, "Only fills the cache for GPUs of a compute capability, such as 89.");
  for (const std::vector<Key>& keys : {interval_keys(), runtime_keys()}) {
    for (const Key& key : keys) add(flag_of(key), true, key.help);
  }
  return text;
}

}  // namespace flowrun::hmm
