// flowrun-hmmsearch and its three siblings: one program, which goes by the name it was called by.
#include <malloc.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for_each.h>

#include "apps/flowrun/cli.hpp"
#include "apps/hmmsearch/command_line.hpp"
#include "kernels/hmmsearch/steps.hpp"
#include "kernels/ops.hpp"
#include "runtime/base/text.hpp"
#include "runtime/base/workers.hpp"
#include "runtime/device/cuda/compiler.hpp"
#include "runtime/io/output_file.hpp"

namespace flowrun::hmm {
namespace {

Program program_called(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (size_t k = 0; k < kProgramNames.size(); ++k) {
    if (name.find(kProgramNames[k]) != name.npos) return static_cast<Program>(k);
  }
  return Program::hmmsearch;
}

void compile_kernels([[maybe_unused]] int architecture) {
#ifdef FLOWRUN_CUDA_ROOT
  std::array tasks{Task::resolve, Task::find_regions, Task::filter};
  tbb::parallel_for_each(tasks,
                         [&](Task task) { compile_cuda(cuda_source_of(task), architecture); });
#else
  throw InputError{"flowrun was built without the CUDA toolkit"};
#endif
}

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
  const Program program = program_called(words[0]);
  const Registry registry{read_op(), hmmsearch_op()};
  const Request request = read_command_line(program, words.subspan(1));
  if (request.wants_help)
    return write_whole(OutputFile{"-"}, help_for(program, find_op(registry, "hmmsearch")));
  for (const int architecture : request.architectures) compile_kernels(architecture);
  if (!request.architectures.empty()) return;

  // A pipeline that calls HMMER under mpirun or srun gives each process a search of its own.
  if (std::filesystem::path{words[0]}.filename() == kProgramNames[static_cast<size_t>(program)])
    setenv("FLOWRUN_MPI", "off", 0);
  // oneTBB would warn of a number of threads that is over its limit.
  const std::jthread holder =
      request.arguments.settings.contains("threads") ? std::jthread{} : hold_threads_back();
  Machine machine{cuda_platform()};
  Session session{registry, machine};
  // Some pipelines parse standard error, and skip only comments.
  session.log = {LogLevel::warn, [](LogLevel, const std::string& line) {
                   std::fprintf(stderr, "# flowrun: %s", line.c_str());
                 }};
  try {
    run_job(session, request.job, request.arguments);
  } catch (const JobError& error) {
    // A position in the job that was made up here would mean nothing to the user.
    const std::string_view message = error.what();
    if (!message.starts_with(kMadeUpJob)) throw;
    throw InputError{std::string{message.substr(message.find(": ") + 2)}};
  }
}

}  // namespace
}  // namespace flowrun::hmm

int main(int argc, char** argv) {
  // Parsed targets come and go in large blocks, whose pages are worth keeping.
  mallopt(M_MMAP_THRESHOLD, 32 * flowrun::MiB);
  mallopt(M_TRIM_THRESHOLD, flowrun::GiB);
  mallopt(M_TOP_PAD, 16 * flowrun::MiB);
  return flowrun::exit_status_of([&] { flowrun::hmm::search(std::span(argv, argc)); });
}
