#pragma once

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

// Paths such as /dev/stderr and /dev/fd/3 name a descriptor. Opening one as a file would start
// again at the top of the log that it is redirected to.
namespace flowrun {

// Takes the result of `without_links`.
inline bool is_descriptor_path(const std::string& path) {
  return fnmatch("/proc/*/fd/[0-9]*", path.c_str(), 0) == 0;
}

// Follows a last link even if nothing is at its end yet, but stops at a descriptor. This process's
// own are spelt /proc/self/fd/N.
inline std::filesystem::path without_links(std::filesystem::path path) {
  namespace fs = std::filesystem;
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int link = 0; link < kMostLinks; ++link) {
    const fs::path folder = fs::canonical(path.has_parent_path() ? path.parent_path() : ".", error);
    if (error) break;
    path = folder / path.filename();
    if (is_descriptor_path(path)) {
      const bool is_own = path.native().starts_with(fs::canonical("/proc/self").native() + "/");
      return is_own ? "/proc/self/fd" / path.filename() : path;
    }
    if (!fs::is_symlink(path, error)) break;
    path = folder / fs::read_symlink(path, error);
  }
  return path;
}

// The number of one of this process's descriptors, or -1 for another's.
inline int own_descriptor(const std::filesystem::path& path) {
  if (path.parent_path() != "/proc/self/fd") return -1;
  return static_cast<int>(std::strtol(path.filename().c_str(), nullptr, 10));
}

// A new descriptor that writes on from where the named one is, or -1 and errno. A pipe's doesn't
// block, so a stuck reader can't hold up a stop.
inline int continue_descriptor(const std::filesystem::path& path) {
  const int own = own_descriptor(path);
  struct stat found{};
  if (own < 0 || (fstat(own, &found) == 0 && S_ISFIFO(found.st_mode))) {
    const int opened = open(path.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (opened >= 0 || own < 0) return opened;
  }
  return fcntl(own, F_DUPFD_CLOEXEC, 0);
}

}  // namespace flowrun
