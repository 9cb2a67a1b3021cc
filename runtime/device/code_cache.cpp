#include "runtime/device/code_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <flowrun/errors.hpp>
#include <fstream>
#include <sstream>
#include <thread>

#include "runtime/base/digest.hpp"
#include "runtime/base/environment.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/own_file.hpp"
#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

namespace fs = std::filesystem;

fs::path cache_folder() {
  if (const char* own = std::getenv("FLOWRUN_CACHE")) return own;
  if (const auto caches = from_environment("XDG_CACHE_HOME")) return fs::path{*caches} / "flowrun";
  if (const auto home = from_environment("HOME")) return fs::path{*home} / ".cache/flowrun";
  return {};
}

// Where the build put code ahead of time. The engine lies in bin, in lib, or in a folder of lib's.
std::array<fs::path, 2> installed_folders() {
  std::error_code unknown;
  const fs::path above = fs::canonical(own_file(), unknown).parent_path().parent_path();
  return {above / "lib/flowrun/kernels", above / "flowrun/kernels"};
}

// Lets one process at a time make a file. It only saves work, so where the file system has no
// locks, or the holder takes too long, it is done without.
class MakersLock {
 public:
  explicit MakersLock(const fs::path& file)
      : path_{file.string() + ".lock"},
        descriptor_{open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)} {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes{1};
    while (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           std::chrono::steady_clock::now() < deadline)
      std::this_thread::sleep_for(std::chrono::milliseconds{5});
  }
  MakersLock(const MakersLock&) = delete;
  ~MakersLock() {
    if (descriptor_ < 0) return;
    unlink(path_.c_str());
    flock(descriptor_, LOCK_UN);  // a forked child may share the descriptor
    close(descriptor_);
  }

 private:
  std::string path_;
  int descriptor_;
};

std::string content_of(const fs::path& file) {
  std::ostringstream content;
  content << std::ifstream{file, std::ios::binary}.rdbuf();
  return std::move(content).str();
}

int64_t size_limit() {
  const std::optional<std::string> text = from_environment("FLOWRUN_CACHE_SIZE");
  try {
    return text ? parse_size(*text) : GiB;
  } catch (const Error& error) {
    throw InputError{fmt::format("FLOWRUN_CACHE_SIZE: {}", error.what())};
  }
}

// What was used longest ago goes first. The folder may hold other files too, so only one that has
// our kind of name and our seal is removed.
void trim(const fs::path& folder) {
  std::vector<std::tuple<std::pair<time_t, long>, int64_t, fs::path>> entries;
  int64_t excess = -size_limit();
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder, ignored}) {
    struct stat found{};
    if (entry.path().filename().native().size() != digest("").size() ||
        lstat(entry.path().c_str(), &found) != 0 || !S_ISREG(found.st_mode))
      continue;
    entries.emplace_back(std::pair{found.st_atim.tv_sec, found.st_atim.tv_nsec}, found.st_size,
                         entry.path());
    excess += found.st_size;
  }
  std::ranges::sort(entries);
  for (const auto& [used, size, path] : entries) {
    if (excess <= 0) return;
    if (unsealed(content_of(path))) unlink(path.c_str());
    excess -= size;
  }
}

}  // namespace

std::string cached_code(const char* what, const std::string& key,
                        const std::function<std::string()>& build, const IsUsable& is_usable) {
  const std::string name = digest(key);
  std::string useless;  // what a file held that was refused
  const auto find_in = [&](const fs::path& folder) -> std::optional<std::string> {
    std::string stored = content_of(folder / name);
    if (stored.empty() || stored == useless) return std::nullopt;
    if (const std::optional<std::string_view> whole = unsealed(stored)) {
      if (std::string code{*whole}; !is_usable || is_usable(code)) {
        log_at(LogLevel::debug, "cache: found {} in {}", what, (folder / name).native());
        return code;
      }
    }
    useless = std::move(stored);
    return std::nullopt;
  };

  const fs::path folder = cache_folder();
  if (auto code = folder.empty() ? std::nullopt : find_in(folder)) return *std::move(code);
  for (const fs::path& installed : installed_folders()) {
    if (auto code = find_in(installed)) return *std::move(code);
  }
  if (folder.empty()) {
    log_at(LogLevel::debug, "compilation: making {}, since there is no folder for a cache", what);
    return build();
  }

  std::error_code ignored;
  fs::create_directories(folder, ignored);
  const fs::path path = folder / name;
  const MakersLock lock{path};
  if (auto code = find_in(folder)) return *std::move(code);
  log_at(LogLevel::debug, "compilation: making {}, since {}", what,
         useless.empty() ? "it isn't in the cache" : "the cached one is of no use");
  std::string code = build();

  trim(folder);
  const fs::path draft = fmt::format("{}.{}", path.string(), syscall(SYS_gettid));
  std::ofstream{draft, std::ios::binary} << sealed(code);
  if (rename(draft.c_str(), path.c_str()) != 0) {
    unlink(draft.c_str());
    log_at(LogLevel::warn, "can't keep {} in '{}', so each run makes it anew; see FLOWRUN_CACHE",
           what, folder.native());
  }
  return code;
}

}  // namespace flowrun
