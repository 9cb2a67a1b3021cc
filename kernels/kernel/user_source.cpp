#include "kernels/kernel/user_source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <flowrun/errors.hpp>
#include <map>
#include <set>
#include <sstream>

#include "embedded/stdio_headers.hpp"
#include "kernels/kernel/headers.hpp"
#include "runtime/base/digest.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

namespace fs = std::filesystem;

// NVRTC has no C library, and the CPU no CUDA. portable.cuh stands in for what kernels use of them.
const std::set<std::string> kCLibrary{"assert.h", "cassert",  "cfloat",  "climits",  "cmath",
                                      "cstddef",  "cstdint",  "cstdio",  "cstdlib",  "cstring",
                                      "float.h",  "limits.h", "math.h",  "stddef.h", "stdint.h",
                                      "stdio.h",  "stdlib.h", "string.h"};
const std::set<std::string> kCudaRuntime{"cuda.h", "cuda_runtime.h", "device_launch_parameters.h"};

// The same text with blanks for its comments.
std::string without_comments(std::string text) {
  for (size_t at = 0; (at = text.find_first_of("/\"'", at)) != std::string::npos;) {
    const char opener = text[at];
    if (opener != '/') {
      for (++at; at < text.size() && text[at] != opener && text[at] != '\n';)
        at += text[at] == '\\' ? 2 : 1;
    } else if (const char next = text[at + 1]; next == '/' || next == '*') {
      const size_t end = std::min(text.find(next == '/' ? "\n" : "*/", at + 2), text.size());
      for (const size_t stop = std::min(end + (next == '*' ? 2 : 0), text.size()); at < stop;
           ++at) {
        if (text[at] != '\n') text[at] = ' ';
      }
      continue;
    }
    ++at;
  }
  return text;
}

class Expander {
 public:
  explicit Expander(UserSource& source) : source_{source} {}

  bool leaves_headers() const { return leaves_headers_; }  // for the compiler to find

  void add_file(const fs::path& path) {
    source_.files.push_back(InputFile::of_code(path));
    std::string text = read_small_file(path);
    if (text.find('\0') != std::string::npos)
      throw InputError{fmt::format("'{}' is not text", path.string())};
    if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
    add(path.lexically_normal(), text);
  }

  void add(const fs::path& name, const std::string& text) {
    constexpr size_t kLongest = size_t{64} << 20;
    if (source_.text.size() > kLongest) throw InputError{"its #includes add up to over 64 MiB"};
    if (!open_.insert(name).second) return;  // a cycle, which guards would break
    const size_t guard = guards_.try_emplace(name, guards_.size()).first->second;
    const auto mark = [&](int line) {
      source_.text += fmt::format("#line {} {}\n", line, quoted_for_c(name.string()));
    };
    source_.text += fmt::format("#ifndef FLOWRUN_ONCE_{}\n", guard);
    mark(1);
    std::istringstream lines{without_comments(text)};
    int number = 0;
    for (std::string line; std::getline(lines, line);) {
      ++number;
      const std::optional<std::string_view> header = after_directive("include", line);
      if (after_directive("pragma", line).value_or("").starts_with("once")) {
        source_.text += fmt::format("#define FLOWRUN_ONCE_{}\n", guard);
      } else if (header && include(*header, name.parent_path())) {
        mark(number + 1);
      } else {
        leaves_headers_ |= header || line.find("__has_include") != std::string::npos;
        source_.text += line + "\n";
      }
    }
    source_.text += "\n#endif\n";
    open_.erase(name);
  }

 private:
  // Returns false if it leaves the header to the compiler.
  bool include(std::string_view spelling, const fs::path& folder) {
    if (spelling.empty()) return false;
    const std::string name{spelling.substr(1, spelling.find_first_of("\">", 1) - 1)};
    std::error_code absent;
    if (spelling[0] == '"' && fs::is_regular_file(folder / name, absent)) {
      add_file(folder / name);
      return true;
    }
    for (const auto& [known, text] : embedded::stdio_headers) {
      if (name != known) continue;
      source_.uses_stdio = true;
      const bool before = leaves_headers_;  // ours use only the C library's
      add(name, text);
      leaves_headers_ = before;
      return true;
    }
    if (kCLibrary.contains(name))
      source_.text += fmt::format("#ifndef __CUDACC_RTC__\n#include <{}>\n#endif\n", name);
    return kCLibrary.contains(name) || kCudaRuntime.contains(name);
  }

  UserSource& source_;
  std::set<fs::path> open_;
  std::map<fs::path, size_t> guards_;
  bool leaves_headers_ = false;
};

}  // namespace

std::optional<std::string_view> after_directive(std::string_view directive, std::string_view line) {
  for (const std::string_view word : {std::string_view{"#"}, directive, std::string_view{}}) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (!line.starts_with(word)) return std::nullopt;
    line.remove_prefix(word.size());
  }
  return line;
}

std::string quoted_for_c(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    quoted += plain ? std::string{c} : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return quoted + '"';
}

UserSource UserSource::load(const std::string& path, const std::optional<std::string>& given) {
  UserSource source;
  Expander expander{source};
  if (given) {
    expander.add(path, *given);
  } else {
    expander.add_file(path);
  }
  if (!expander.leaves_headers()) return source;
  std::string versions;
  for (const InputFile& header : headers_of(source.text)) {
    source.files.push_back(header);
    versions += header.version().text();
  }
  source.text += fmt::format("// headers {}\n", digest(versions));
  return source;
}

std::optional<UserSource::Function> UserSource::find(const std::string& name) const {
  for (size_t at = 0; (at = text.find(name, at + 1)) != std::string::npos;) {
    const size_t next = text.find_first_not_of(" \t\r\n", at + name.size());
    if (is_name_letter(text[at - 1]) || next == std::string::npos || text[next] != '(') continue;
    const size_t marker = text.rfind("\n#line ", at);
    std::istringstream words{text.substr(marker + 7, text.find('\n', marker + 1) - marker - 7)};
    int64_t line = 0;
    std::string file;
    std::getline(words >> line, file);
    if (file.starts_with(" \"flowrun/")) continue;
    line += std::count(&text[marker + 1], &text[at], '\n') - 1;
    const size_t start = text.find_last_of(";{}#", at);
    return Function{fmt::format("#line {}{}\n", line, file), text.find("__global__", start) < at};
  }
  return std::nullopt;
}

}  // namespace flowrun
