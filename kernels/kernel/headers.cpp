#include "kernels/kernel/headers.hpp"

#include <fmt/ranges.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "kernels/kernel/host_compiler.hpp"
#include "kernels/kernel/user_source.hpp"
#include "runtime/device/code_cache.hpp"
#include "runtime/device/cuda/toolkit.hpp"

namespace flowrun {
namespace {

namespace fs = std::filesystem;

// Every place that was tried, whether or not a file was there, since one may appear.
using Places = std::map<std::string, FileVersion>;

std::vector<std::string> include_folders() {
  std::vector<std::string> folders{"/usr/local/include", "/usr/include"};
  for (const char* variable : {"CPATH", "CPLUS_INCLUDE_PATH"}) {
    const char* value = std::getenv(variable);
    std::istringstream list{value != nullptr && *value != 0 ? std::string{value} + ":" : ""};
    for (std::string folder; std::getline(list, folder, ':');)
      folders.push_back(folder.empty() ? "." : folder);
  }
  std::ranges::copy(toolkit_include_folders(), std::back_inserter(folders));
  return folders;
}

// NVRTC doesn't say what it reads, so this follows each #include, under any #if, into every folder.
class Search {
 public:
  Search(const std::vector<std::string>& folders, Places& places)
      : folders_{folders}, places_{places} {}

  void scan(std::istream&& lines, const fs::path& folder) {
    for (std::string line; std::getline(lines, line);) {
      if (const auto header = after_directive("include", line)) {
        follow(header->starts_with("_next") ? header->substr(5) : *header, folder);
      } else if (const auto macro = after_directive("define", line)) {
        const size_t end = std::min(macro->find_first_of(" \t"), macro->size());
        macros_.emplace(macro->substr(0, end), macro->substr(end));
      } else if (const size_t at = line.find("__has_include"); at != std::string::npos) {
        follow(line.substr(line.find('(', at) + 1), folder);
      }
    }
  }

 private:
  void follow(std::string_view spelling, const fs::path& folder) {
    spelling.remove_prefix(std::min(spelling.find_first_not_of(" \t"), spelling.size()));
    if (!spelling.starts_with('"') && !spelling.starts_with('<')) {
      const std::string name{spelling.substr(0, spelling.find_first_of(" \t\r/)"))};
      while (const auto macro = macros_.extract(name)) follow(macro.mapped(), folder);
      return;
    }
    const std::string_view name = spelling.substr(1, spelling.find_first_of("\">", 1) - 1);
    if (spelling.starts_with('"')) {
      visit(folder / name);
      visit(name);  // NVRTC looks in the working folder
    }
    for (const std::string& other : folders_) visit(fs::path{other} / name);
  }

  void visit(const fs::path& path) {
    if (places_.contains(path)) return;
    const FileVersion version = places_[path] = FileVersion::of(path);
    if (version.exists() && scanned_.emplace(version.device, version.inode).second)
      scan(std::ifstream{path}, path.parent_path());
  }

  const std::vector<std::string>& folders_;
  Places& places_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> scanned_;
  std::multimap<std::string, std::string> macros_;  // that haven't been followed
};

// A line with each place, and one with its version.
std::string listing(const std::string& source, const std::vector<std::string>& folders) {
  Places places;
  Search{folders, places}.scan(std::istringstream{source}, {});
  for (const std::string& path : host_headers(source)) places.emplace(path, FileVersion::of(path));
  std::string text;
  for (const auto& [path, version] : places) text += path + "\n" + version.text();
  return text;
}

}  // namespace

std::vector<InputFile> headers_of(const std::string& source) {
  std::vector<InputFile> headers;
  const auto is_current = [&](const std::string& listed) {
    headers.clear();
    bool unchanged = true;
    std::istringstream lines{listed};
    for (std::string path, version; std::getline(std::getline(lines, path), version);) {
      InputFile header = InputFile::of_code(path);
      unchanged &= header.version().text() == version + "\n";
      if (header.version().exists()) headers.push_back(std::move(header));
    }
    return unchanged;
  };
  const std::vector<std::string> folders = include_folders();
  const auto search = [&] {
    std::string listed = listing(source, folders);
    is_current(listed);
    return listed;
  };
  cached_code("a kernel's list of headers",
              fmt::format("headers {} {}\n{}", host_compiler(), fmt::join(folders, ":"), source),
              search, is_current);
  return headers;
}

}  // namespace flowrun
