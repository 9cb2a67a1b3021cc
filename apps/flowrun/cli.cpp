#include "apps/flowrun/cli.hpp"

#include <unistd.h>

#include <csignal>

#include "apps/flowrun/progress_bar.hpp"
#include "apps/flowrun/reference.hpp"
#include "apps/flowrun/tune.hpp"
#include "kernels/read/inputs.hpp"
#include "runtime/base/arena.hpp"
#include "runtime/cluster/launch.hpp"
#include "runtime/cluster/ranks.hpp"
#include "runtime/device/cuda/toolkit.hpp"
#include "runtime/io/mapping.hpp"

namespace flowrun {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<int> interrupting_signal = 0;

// The first signal stops the job in good order. A second has its usual effect.
void handle_signals() {
  struct sigaction action{};
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  action.sa_handler = [](int number) {
    interrupting_signal = number;
    interrupted = true;
  };
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited{};
    sigaction(number, nullptr, &inherited);
    if (number != SIGHUP || inherited.sa_handler != SIG_IGN)
      sigaction(number, &action, nullptr);  // nohup
  }
  Mapping::handle_lost_pages();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void prepare_process(Session& session) {
  handle_signals();
  // Two hardware queues stream as fast as the default eight, and start and stop 80 ms sooner. Long
  // kernels that must run side by side need more. The driver reads this as it starts.
  session.placement.before_gpu = [](const Planner& planner) {
    static const int kOnce =
        setenv("CUDA_DEVICE_MAX_CONNECTIONS", planner.overlaps_kernels() ? "8" : "2", 0);
    std::ignore = kOnce;
  };
}

void run_and_report(Session& session, const JobSource& source, const Arguments& arguments) {
  for (const std::string& path : {arguments.report, arguments.trace}) {
    if (!path.empty()) session.other_outputs.push_back(path);
  }
  Trace trace;
  Report report;
  {
    ProgressBar bar;
    RunOptions options{&interrupted, nullptr, arguments.trace.empty() ? nullptr : &trace, true,
                       arguments.restart};
    options.may_map = true;
    if (arguments.log_level == LogLevel::info && isatty(STDERR_FILENO) != 0)
      options.progress = [&](const Progress& progress) { bar.show(progress); };
    options.give_up = [&](const Cancelled& error) {
      bar.clear();
      std::_Exit(exit_status_of([&] { throw error; }));
    };
    report = session.run(source, options);
  }
  if (!arguments.report.empty()) write_whole(OutputFile{arguments.report}, report.json());
  if (!arguments.trace.empty()) write_whole(OutputFile{arguments.trace}, trace.json());
  session.log.write(LogLevel::info, report.summary());
}

JobSource job_from(std::span<const std::string> words, const Arguments& arguments) {
  if (words.empty()) throw InputError{"name a job file, as in: flowrun plan job.yaml"};
  JobSource source = JobSource::from_file(words[0]);
  source.settings = arguments.settings;
  for (const std::string& word : words.subspan(1)) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos)
      throw InputError{fmt::format("expected name=value, not '{}'", word)};
    source.params[word.substr(0, equals)] =
        param_from_text(word.substr(0, equals), word.substr(equals + 1));
  }
  return source;
}

// pip installs that script beside the command. Without it this returns, and the op says what to do.
void hand_over_to_python(char** argv) {
  std::error_code unknown;
  const std::filesystem::path own = std::filesystem::read_symlink("/proc/self/exe", unknown);
  if (!unknown) execv((own.parent_path() / "flowrun-python").c_str(), argv);
}

std::string list_devices(const Platform& platform) {
  std::string text = fmt::format("cpu     {} threads, {} available\n", default_threads(),
                                 size_text(available_host_memory()));
  std::string absence;
  const int count = platform.count(absence);
  for (int ordinal = 0; ordinal < count; ++ordinal)
    text += fmt::format("cuda:{}  {}\n", ordinal, platform.describe(ordinal));
  return count > 0 ? text : text + "no GPU: " + absence + "\n";
}

std::string list_libraries() {
  std::string text;
  for (const auto& some : {host_libraries(), toolkit_libraries()}) {
    for (const OptionalLibrary* library : some) {
      const bool found = can_load(*library);
      text += fmt::format("{:8}{:11}for {}{}{}\n", found ? "found" : "missing", library->name,
                          library->use, found ? "" : ": ", found ? "" : library->how_to_get);
    }
  }
  return text;
}

std::string hmmer_folder() {
  const std::filesystem::path prefix =
      std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
  const std::filesystem::path folder = prefix / "libexec/flowrun/hmmer";
  if (!std::filesystem::exists(folder / "hmmsearch"))
    throw Error{fmt::format("'{}' is missing; install flowrun again", folder.native())};
  return folder.string() + "\n";
}

// Returns what to print.
std::string dispatch(const Arguments& arguments, const Platform& platform, const Registry& registry,
                     char** argv) {
  const std::string& command = arguments.words[0];
  const auto rest = std::span{arguments.words}.subspan(1);
  if (command == "devices") return list_devices(platform) + "\n" + list_libraries();
  if (command == "hmmer-path") return hmmer_folder();
  if (command == "schema") return job_schema(registry);
  if (command == "ops") {
    if (arguments.markdown) return reference_page(registry);
    return rest.empty() ? list_ops(registry) : describe_op(find_op(registry, rest[0]));
  }
  if (command == "info") {
    if (rest.size() != 1) throw InputError{"name one file, as in: flowrun info data.npy"};
    return describe_file(rest[0], arguments.format);
  }
  const auto job = [&](std::span<const std::string> words) {
    JobSource source = job_from(words, arguments);
    if (&registry == &builtin_ops() && has_op(source, "python")) hand_over_to_python(argv);
    return source;
  };
  Machine machine{platform};
  Session session{registry, machine};
  session.log = Log::to_standard_error(arguments.log_level);
  if (command == "plan") {
    const Plan plan = session.plan(job(rest));
    return arguments.dot ? describe_as_dot(plan) : describe(plan);
  }
  if (arguments.dot) throw InputError{"--dot goes with plan, as in: flowrun plan job.yaml --dot"};
  if (command == "tune") {
    prepare_process(session);
    return tune(session, job(rest), arguments, interrupted);
  }
  if (arguments.seconds) throw InputError{"--seconds goes with tune"};
  run_job(session, job(arguments.words), arguments);
  return "";
}

int complain(const char* prefix, const std::exception& error, int status) {
  std::fprintf(stderr, "%s%s\n", prefix, error.what());
  return status;
}

}  // namespace

void run_job(Session& session, const JobSource& source, const Arguments& arguments) {
  std::unique_ptr<Transport> transport = start_mpi_if_launched(session.log);
  prepare_process(session);
  if (!transport) return run_and_report(session, source, arguments);
  Ranks ranks{std::move(transport), interrupted};
  session.placement.ranks = &ranks;
  const Arguments silent{.restart = arguments.restart};
  if (!ranks.is_first())
    session.log = Log::to_standard_error(std::max(arguments.log_level, silent.log_level));
  try {
    ranks.run([&] { run_and_report(session, source, ranks.is_first() ? arguments : silent); });
  } catch (...) {
    if (!ranks.is_first())
      session.log.write(LogLevel::error,
                        fmt::format("flowrun: rank {} stopped the job", ranks.rank()));
    throw;
  }
}

int run_command_line(int argc, char** argv, const Platform& platform, const Registry& registry) {
  return exit_status_of([&] {
    const std::optional<Arguments> arguments = parse_arguments(argc, argv);
    const std::string text = arguments ? dispatch(*arguments, platform, registry, argv) : "";
    if (!text.empty()) write_whole(OutputFile{"-"}, text);
  });
}

int exit_status_of(const std::function<void()>& command) {
  try {
    command();
    return 0;
  } catch (const Cancelled& error) {
    return complain("flowrun: ", error, 128 + interrupting_signal);
  } catch (const JobError& error) {
    return complain("", error, 2);
  } catch (const InputError& error) {
    return complain("flowrun: ", error, 2);
  } catch (const std::exception& error) {
    return complain("flowrun: ", error, 1);
  }
}

}  // namespace flowrun
