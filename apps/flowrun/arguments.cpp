#include "apps/flowrun/arguments.hpp"

#include <CLI/CLI.hpp>

#include "runtime/base/log.hpp"
#include "runtime/job/settings.hpp"

namespace flowrun {
namespace {

constexpr const char* kDescription =
    R"(Streams data larger than GPU memory through a graph of kernels.

  flowrun JOB.yaml [name=value...]        run a job
  flowrun plan JOB.yaml [name=value...]   check it; show shapes, fused steps, passes and memory
  flowrun tune JOB.yaml [name=value...]   try settings on a sample; print the best
  flowrun info FILE                       a file's dtype, shape and chunks
  flowrun ops [NAME]                      the ops and their keys
  flowrun schema                          a JSON schema of job files, for editors
  flowrun devices                         the CPU and the GPUs
  flowrun hmmer-path                      a folder for PATH, with stand-ins for HMMER's searches
  mpirun -n N flowrun JOB.yaml ...        run one job across ranks
)";

}  // namespace

std::optional<Arguments> parse_arguments(int argc, char** argv) {
  Arguments arguments;
  CLI::App app{kDescription, "flowrun"};
  app.set_version_flag("--version", "flowrun " FLOWRUN_VERSION);
  app.add_option("--report", arguments.report, "Write what the run did, as JSON.")
      ->type_name("FILE");
  app.add_option("--trace", arguments.trace, "Write a trace for Perfetto.")->type_name("FILE");
  app.add_flag("--restart", arguments.restart,
               "Start over, instead of resuming an interrupted run.");
  bool quiet = false;
  app.add_flag("-q,--quiet", quiet, "Show no progress or summary.");
  const std::map<std::string, LogLevel> levels{{"debug", LogLevel::debug},
                                               {"info", LogLevel::info},
                                               {"warn", LogLevel::warn},
                                               {"error", LogLevel::error},
                                               {"off", LogLevel::off}};
  std::string level;
  app.add_option("--log-level", level, "With debug, say what the planner chose and why.")
      ->check(CLI::IsMember(levels))
      ->type_name("LEVEL");
  app.add_flag("--dot", arguments.dot, "With plan: draw it for Graphviz.");
  app.add_option("--seconds", arguments.seconds, "With tune: how long to search. By default, 30.")
      ->check(CLI::Range(0.1, 86400.0))
      ->type_name("N");
  app.add_option("--format", arguments.format, "With info: the format, as for read.")
      ->type_name("NAME");
  app.add_flag("--markdown", arguments.markdown, "With ops: print the reference page.");
  app.add_option("words", arguments.words, "As above.")->type_name("");
  for (const Key& key : runtime_keys()) {
    std::string flag = "--" + key.name;
    std::ranges::replace(flag, '_', '-');
    const auto keep = [&arguments, name = key.name](const std::string& value) {
      arguments.settings[name] = value;
    };
    app.add_option_function<std::string>(flag, keep, key.help)
        ->type_name(key.choices.empty() ? "VALUE" : fmt::format("{}", fmt::join(key.choices, "|")))
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
        ->group("Runtime settings, which beat the job's");
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw InputError{fmt::format("{}; see flowrun --help", error.what())};
  }
  if (arguments.words.empty())
    throw InputError{"usage: flowrun JOB.yaml [name=value...]; see flowrun --help"};
  if (!level.empty()) {
    arguments.log_level = levels.at(level);
  } else {
    arguments.log_level = quiet ? LogLevel::warn : log_level_from_environment();
  }
  return arguments;
}

}  // namespace flowrun
