#include "runtime/device/code_cache.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "runtime/base/digest.hpp"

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

std::string cached_code(const std::string& key, const std::function<std::string()>& build,
                        const IsUsable& is_usable) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return build();
  const fs::path path = folder / digest(key);
  std::ostringstream stored;
  stored << std::ifstream{path, std::ios::binary}.rdbuf();
  if (const std::optional<std::string_view> whole = unsealed(stored.view())) {
    if (std::string code{*whole}; !is_usable || is_usable(code)) return code;
  }

  std::string code = build();
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  const fs::path draft = fmt::format("{}.{}", path.string(), gettid());
  std::ofstream{draft, std::ios::binary} << sealed(code);
  if (rename(draft.c_str(), path.c_str()) != 0) unlink(draft.c_str());
  return code;
}

}  // namespace flowrun
