#include "runtime/io/paths.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fnmatch.h>
#include <glob.h>

#include <array>
#include <filesystem>
#include <flowrun/errors.hpp>
#include <memory>
#include <tuple>

#include "runtime/base/text.hpp"
#include "runtime/io/file.hpp"

namespace flowrun {
namespace {

namespace fs = std::filesystem;

// Pads every number to one width, so that plain order is natural order.
std::string natural_key(const std::string& path) {
  constexpr size_t kWidth = 40;
  std::string key;
  for (size_t at = 0; at < path.size();) {
    const size_t digits = std::min(path.find_first_not_of("0123456789", at), path.size()) - at;
    if (digits > 0) key.append(kWidth - std::min(digits, kWidth), '0');
    key.append(path, at, std::max<size_t>(digits, 1));
    at += std::max<size_t>(digits, 1);
  }
  return key;
}

}  // namespace

std::vector<std::string> expand_glob(const std::string& pattern) {
  std::error_code ignored;
  if (pattern.find_first_of("*?[") == std::string::npos || fs::exists(pattern, ignored))
    return {pattern};
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner{&found, globfree};
  glob(pattern.c_str(), GLOB_NOSORT | GLOB_MARK, nullptr, &found);
  std::vector<std::pair<std::string, std::string>> keyed;
  for (const std::string path : std::span{found.gl_pathv, found.gl_pathc}) {
    if (!path.ends_with('/')) keyed.emplace_back(natural_key(path), path);
  }
  if (keyed.empty()) throw InputError{fmt::format("no file matches '{}'", pattern)};
  std::ranges::sort(keyed);
  std::vector<std::string> paths;
  paths.reserve(keyed.size());
  for (auto& entry : keyed) paths.push_back(std::move(entry.second));
  return paths;
}

bool glob_matches(const std::string& pattern, const std::string& path) {
  const auto normal = [](const std::string& name) {
    return fs::proximate(name).lexically_normal();
  };
  return fnmatch(normal(pattern).c_str(), normal(path).c_str(), FNM_PATHNAME | FNM_PERIOD) == 0;
}

std::string read_small_file(const std::string& path) {
  constexpr int64_t kLimit = 256 * MiB;
  const File file = File::open(path, O_RDONLY);
  std::string text;
  std::array<u8, 16384> piece;
  while (const size_t count = file.read_some(piece, {})) {
    text.append(reinterpret_cast<const char*>(piece.data()), count);
    if (std::max(std::ssize(text), file.status().st_size) > kLimit) {
      throw InputError{fmt::format("'{}' is larger than {}", path, size_text(kLimit))};
    }
  }
  return text;
}

}  // namespace flowrun
