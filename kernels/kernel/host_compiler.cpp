#include "kernels/kernel/host_compiler.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <flowrun/errors.hpp>
#include <iterator>
#include <sstream>

#include "runtime/base/environment.hpp"
#include "runtime/device/code_cache.hpp"
#include "runtime/io/file.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

class PrivateFolder {
 public:
  PrivateFolder() : path_{temporary_folder() + "/flowrun-XXXXXX"} {
    if (mkdtemp(path_.data()) == nullptr) throw IoError{failure_text("create", path_, errno)};
  }
  PrivateFolder(const PrivateFolder&) = delete;
  ~PrivateFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const char* name) const { return path_ + "/" + name; }

  std::string write(const char* name, const std::string& bytes) const {
    const File file{open((*this / name).c_str(), O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC, 0700),
                    *this / name};
    if (!file) file.fail("create", errno);
    file.write_at(0, {reinterpret_cast<const u8*>(bytes.data()), bytes.size()});
    return file.name();
  }

 private:
  std::string path_;
};

// Such as "ccache g++", or the path of one program, which may have blanks.
std::vector<std::string> chosen_compiler() {
  const std::string chosen = from_environment("CXX").value_or("c++");
  std::istringstream text{chosen};
  std::vector<std::string> words{std::istream_iterator<std::string>{text}, {}};
  if (words.empty() || access(chosen.c_str(), X_OK) == 0) return {chosen};
  return words;
}

std::vector<std::string> compiler_command() {
  std::vector<std::string> words = chosen_compiler();
  // Unfused products round as they do on the GPU.
  words.insert(words.end(),
               {"-std=c++20", "-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math",
                "-fvisibility=hidden", "-fPIC", "-shared", "-Wl,-z,defs"});
#ifdef __x86_64__
  // Unlike -march=native, this says in the cache's key which machines can run the code.
  if (__builtin_cpu_supports("avx2")) words.emplace_back("-mavx2");
#endif
  return words;
}

void run(std::vector<std::string> words, const std::string& log) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_CREAT | O_WRONLY, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    throw InputError{failure_text("run", words[0], error) +
                     "; a kernel on the CPU needs a C++20 compiler, so install one or set CXX"};
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
    throw Cancelled{};  // Ctrl-C reached it too
  if (status != 0) throw InputError{"a kernel doesn't compile:\n" + read_small_file(log)};
}

// Make's syntax escapes a blank or a # with a backslash, and doubles a $.
std::vector<std::string> prerequisites_in(const std::string& rule) {
  std::vector<std::string> names{""};
  for (size_t at = rule.find(':') + 1; at < rule.size(); ++at) {
    const std::string_view pair = std::string_view{rule}.substr(at, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      names.back() += rule[++at];
    } else if (pair == "\\\n" || rule[at] == ' ' || rule[at] == '\n') {
      names.emplace_back();
    } else {
      names.back() += rule[at];
    }
  }
  std::erase(names, "");
  return names;
}

}  // namespace

std::string host_compiler() {
  utsname system{};
  uname(&system);
  return fmt::format("{} {}", +system.machine, fmt::join(compiler_command(), " "));
}

// -MG goes on past a header that only NVRTC has.
std::vector<std::string> host_headers(const std::string& source) {
  const PrivateFolder folder;
  const std::string file = folder.write("kernel.cpp", source);
  std::vector<std::string> words = compiler_command();
  words.insert(words.end(), {"-M", "-MG", "-MF", folder / "rule", file});
  try {
    run(words, folder / "log");
  } catch (const InputError&) {
    return {};  // then it won't be this compiler that makes the kernel
  }
  std::vector<std::string> headers = prerequisites_in(read_small_file(folder / "rule"));
  std::erase(headers, file);
  return headers;
}

std::shared_ptr<void> compile_and_load(const std::string& source) {
  const PrivateFolder folder;
  void* handle = nullptr;
  const auto loads = [&](const std::string& code) {
    handle = dlopen(folder.write("kernel.so", code).c_str(), RTLD_NOW | RTLD_LOCAL);
    return handle != nullptr;
  };
  const auto build = [&] {
    std::vector<std::string> words = compiler_command();
    words.insert(words.end(), {folder.write("kernel.cpp", source), "-o", folder / "built.so"});
    run(words, folder / "log");
    return read_small_file(folder / "built.so");
  };
  const std::string code =
      cached_code("a CPU kernel", host_compiler() + "\n" + source, build, loads);
  if (handle == nullptr && !loads(code))
    throw Error{fmt::format("{}; set TMPDIR to a folder whose files may be run", dlerror())};
  return {handle, dlclose};
}

}  // namespace flowrun
