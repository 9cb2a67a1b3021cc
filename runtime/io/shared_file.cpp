#include "runtime/io/shared_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <random>

namespace flowrun {
namespace {

// An NFS client may keep stale pages, and write them back over another host's bytes.
bool is_coherent(const File& file) {
  struct statfs system{};
  return fstatfs(file.descriptor(), &system) == 0 && system.f_type != NFS_SUPER_MAGIC;
}

void set_access_time(const File& file, timespec time) {
  futimens(file.descriptor(), std::array{time, timespec{0, UTIME_OMIT}}.data());
}

}  // namespace

// Another file of the same name, as on a local disk, is told apart by a time that the first rank
// makes up.
bool share_at(Ranks& ranks, File& file, const std::string& path, const std::string& name) {
  const auto made_up = static_cast<time_t>(std::random_device{}() >> 1);
  if (ranks.is_first()) set_access_time(file, {made_up, 0});
  const time_t mark = ranks.gather(made_up)[0];
  struct stat found{};
  if (!ranks.is_first() && stat(path.c_str(), &found) == 0 && found.st_atim.tv_sec == mark)
    file = {open(path.c_str(), O_RDWR | O_CLOEXEC), name};
  const bool reached = file && file.status().st_atim.tv_sec == mark &&
                       (!ranks.neighbours().several_hosts || is_coherent(file));
  const bool shared = ranks.least(reached ? 1 : 0) == 1;
  if (ranks.is_first()) set_access_time(file, {0, UTIME_NOW});
  if (!shared && !ranks.is_first()) file = {};
  return shared;
}

bool share_unnamed(Ranks& ranks, File& file, const std::string& name) {
  if (ranks.neighbours().several_hosts) return false;
  const std::string own = fmt::format("/proc/{}/fd/{}", getpid(), file.descriptor());
  return share_at(ranks, file, ranks.gather_bytes(own)[0], name);
}

File shared_scratch(Ranks& ranks, const std::string& folder) {
  const std::string name = "a scratch file in " + folder;
  if (File file = ranks.is_first() ? File::unnamed(folder, 0600, name) : File{};
      share_unnamed(ranks, file, name))
    return file;
  std::random_device random;
  const std::string leaf = ranks.gather_bytes(fmt::format("{:08x}{:08x}", random(), random()))[0];
  const std::string path = fmt::format("{}/.flowrun-{}", folder, leaf);
  // Every rank removes the name, in case the first is killed.
  const std::shared_ptr<void> naming{nullptr, [&](void*) { unlink(path.c_str()); }};
  File file;
  if (ranks.is_first()) {
    file = {open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600), name};
    if (!file) file.fail("create", errno);
  }
  return share_at(ranks, file, path, name) ? std::move(file) : File{};
}

}  // namespace flowrun
