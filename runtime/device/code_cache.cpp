#include "runtime/device/code_cache.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "runtime/base/digest.hpp"
#include "runtime/base/log.hpp"

namespace flowrun {
namespace {

namespace fs = std::filesystem;

fs::path cache_folder() {
  if (const char* own = std::getenv("FLOWRUN_CACHE")) return own;
  if (const char* caches = std::getenv("XDG_CACHE_HOME")) return fs::path{caches} / "flowrun";
  if (const char* home = std::getenv("HOME")) return fs::path{home} / ".cache/flowrun";
  return {};
}

}  // namespace

std::string cached_code(const char* what, const std::string& key,
                        const std::function<std::string()>& build, const IsUsable& is_usable) {
  const fs::path folder = cache_folder();
  if (folder.empty()) {
    log_at(LogLevel::debug, "compilation: making {}, since there is no folder for a cache", what);
    return build();
  }
  const fs::path path = folder / digest(key);
  std::ostringstream stored;
  stored << std::ifstream{path, std::ios::binary}.rdbuf();
  if (const std::optional<std::string_view> whole = unsealed(stored.view())) {
    if (std::string code{*whole}; !is_usable || is_usable(code)) {
      log_at(LogLevel::debug, "cache: found {} in {}", what, path.native());
      return code;
    }
  }

  log_at(LogLevel::debug, "compilation: making {}, since {}", what,
         stored.view().empty() ? "it isn't in the cache" : "the cached one is of no use");
  std::string code = build();

  std::error_code ignored;
  fs::create_directories(folder, ignored);
  const fs::path draft = fmt::format("{}.{}", path.string(), gettid());
  std::ofstream{draft, std::ios::binary} << sealed(code);
  if (rename(draft.c_str(), path.c_str()) != 0) {
    unlink(draft.c_str());
    log_at(LogLevel::warn, "can't keep {} in '{}', so each run makes it anew; see FLOWRUN_CACHE",
           what, folder.native());
  }
  return code;
}

}  // namespace flowrun
