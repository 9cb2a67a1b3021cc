#include "runtime/io/paths.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fnmatch.h>
#include <glob.h>

#include <array>
#include <filesystem>
#include <flowrun/errors.hpp>
#include <map>
#include <memory>

#include "runtime/base/environment.hpp"
#include "runtime/base/parallel.hpp"
#include "runtime/base/text.hpp"
#include "runtime/hostcall/descriptor_path.hpp"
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

// Names that differ only in one equally wide run of hex digits, as `split -x` makes them, trade
// places so that they are in the order of their bytes.
void order_hex_runs(std::vector<std::string>& paths) {
  constexpr const char* kHex = "0123456789abcdefABCDEF";
  if (std::ranges::is_sorted(paths)) return;
  const auto each_run = [&](const auto& visit) {
    for (size_t k = 0; k < paths.size(); ++k) {
      const std::string& path = paths[k];
      for (size_t end = 0, at; (at = path.find_first_of(kHex, end)) != path.npos;) {
        end = std::min(path.find_first_not_of(kHex, at), path.size());
        visit(k, at, std::string_view{path}.substr(at, end - at));
      }
    }
  };
  // Natural order is that already, unless runs at one place mix digits with letters and differ.
  std::map<std::pair<size_t, size_t>, std::pair<std::string, bool>> runs;
  each_run([&](size_t, size_t at, std::string_view run) {
    auto& [first, differs] = runs.try_emplace({at, run.size()}, run, false).first->second;
    differs = differs || !std::ranges::equal(run, first, [](u8 a, u8 b) {
                return a == b || (std::isdigit(a) != 0 && std::isdigit(b) != 0);
              });
  });
  for (const auto& [place, found] : runs) {
    if (!found.second) continue;
    std::map<std::string, std::vector<size_t>> families;  // by the name without the run
    each_run([&, wanted = place](size_t k, size_t at, std::string_view run) {
      if (std::pair{at, run.size()} == wanted)
        families[std::string{paths[k]}.erase(at, run.size())].push_back(k);
    });
    for (const auto& [name, places] : families) {
      std::vector<std::string> members;
      for (const size_t k : places) members.push_back(std::move(paths[k]));
      std::ranges::sort(members);
      for (size_t k = 0; k < places.size(); ++k) paths[places[k]] = std::move(members[k]);
    }
  }
}

}  // namespace

bool is_zarr_folder(const std::string& path) {
  std::error_code absent;
  if (!fs::is_directory(path, absent)) return false;
  const auto holds = [&](const char* name) { return fs::exists(fs::path{path} / name, absent); };
  return lower_case(path).ends_with(".zarr") || lower_case(path).ends_with(".zarr/") ||
         std::ranges::any_of(std::array{"zarr.json", ".zarray", ".zgroup", ".zmetadata"}, holds);
}

std::vector<std::string> expand_glob(const std::string& pattern) {
  std::error_code ignored;
  if (pattern.find_first_of("*?[") == std::string::npos || fs::exists(pattern, ignored))
    return {pattern};
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner{&found, globfree};
  glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
  std::vector<std::pair<std::string, std::string>> keyed(found.gl_pathc);
  each_in_parallel(keyed.size(), [&](size_t k) {
    const char* path = found.gl_pathv[k];
    if (struct stat file{};
        stat(path, &file) != 0 || !S_ISDIR(file.st_mode) || is_zarr_folder(path))
      keyed[k] = {natural_key(path), path};
  });
  std::erase_if(keyed, [](const auto& entry) { return entry.second.empty(); });
  if (keyed.empty()) throw InputError{fmt::format("no file matches '{}'", pattern)};
  std::ranges::sort(keyed);
  std::vector<std::string> paths;
  paths.reserve(keyed.size());
  for (auto& entry : keyed) paths.push_back(std::move(entry.second));
  order_hex_runs(paths);
  return paths;
}

bool glob_matches(const std::string& pattern, const std::string& path) {
  const auto normal = [](const std::string& name) {
    return fs::proximate(name).lexically_normal();
  };
  return fnmatch(normal(pattern).c_str(), normal(path).c_str(), FNM_PATHNAME | FNM_PERIOD) == 0;
}

bool is_stream(const std::string& path) {
  std::error_code absent;
  return path == "-" || is_descriptor_path(path) || fs::is_other(path, absent);
}

std::optional<FileIdentity> identity_of_file(const std::string& path) {
  struct stat found{};
  if (stat(path.c_str(), &found) != 0 || !S_ISREG(found.st_mode)) return std::nullopt;
  return FileIdentity{found.st_dev, found.st_ino};
}

void each_in_parallel(size_t count, const std::function<void(size_t)>& work) {
  constexpr int64_t kPiece = 16;
  std::vector<std::exception_ptr> errors(count);
  in_parallel(static_cast<int64_t>(count), kPiece, [&](Range part) {
    try {
      for (int64_t k = part.begin; k < part.end; ++k) work(k);
    } catch (...) {
      errors[part.begin] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

std::string temporary_folder() { return from_environment("TMPDIR").value_or("/tmp"); }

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
