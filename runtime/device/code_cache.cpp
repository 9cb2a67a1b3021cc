#include "runtime/device/code_cache.hpp"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <unistd.h>
#include <xxhash.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace flowrun {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestSize = 32;

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

fs::path cache_folder() {
  if (const char* own = std::getenv("FLOWRUN_CACHE")) return own;
  if (const char* caches = std::getenv("XDG_CACHE_HOME")) return fs::path{caches} / "flowrun";
  if (const char* home = std::getenv("HOME")) return fs::path{home} / ".cache/flowrun";
  return {};
}

}  // namespace

// An entry starts with the digest of its code, so one cut short by a crash is built again.
std::string cached_code(const std::string& key, const std::function<std::string()>& build) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return build();
  const fs::path path = folder / digest(key);
  std::ostringstream stored;
  stored << std::ifstream{path, std::ios::binary}.rdbuf();
  if (stored.view().size() > kDigestSize) {
    const std::string_view code = stored.view().substr(kDigestSize);
    if (stored.view().starts_with(digest(code))) return std::string{code};
  }

  std::string code = build();
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  const fs::path draft = fmt::format("{}.{}", path.string(), gettid());
  std::ofstream{draft, std::ios::binary} << digest(code) << code;
  fs::rename(draft, path, ignored);
  return code;
}

}  // namespace flowrun
