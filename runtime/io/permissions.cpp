#include "runtime/io/permissions.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <linux/posix_acl.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <flowrun/errors.hpp>
#include <sstream>
#include <utility>

#include "runtime/base/linux.hpp"

// After <sys/xattr.h>, whose names it would otherwise define first.
#include <linux/posix_acl_xattr.h>

namespace flowrun {
namespace {

constexpr const char* kAcl = "system.posix_acl_access";

// What one of the calls that fill a buffer gives, or nothing and errno.
template <class Call>
std::optional<std::string> filled_by(Call call) {
  const ssize_t wanted = call(nullptr, 0);
  if (wanted < 0) return std::nullopt;
  std::string bytes(wanted, '\0');
  if (wanted > 0 && call(bytes.data(), bytes.size()) != wanted) return std::nullopt;
  return bytes;
}

std::optional<std::string> attribute(const std::string& path, const char* name) {
  return filled_by([&](char* to, size_t size) { return getxattr(path.c_str(), name, to, size); });
}

// Some vouch for the old content, or would lend its privileges to the new.
bool outlives_content(std::string_view name) {
  return name != kFinishedAttribute && name != "security.capability" && name != "security.ima" &&
         name != "security.evm";
}

std::vector<std::string> attribute_names(const std::string& path) {
  const auto list = [&](char* to, size_t size) { return listxattr(path.c_str(), to, size); };
  std::istringstream listed{filled_by(list).value_or("")};
  std::vector<std::string> names;
  for (std::string name; std::getline(listed, name, '\0');) names.push_back(name);
  return names;
}

// POSIX's ACL is left to the caller. Other kinds, such as NFS's, lie under "system." too.
void copy_attributes(const File& draft, const std::string& from, std::span<const std::string> names,
                     bool system) {
  for (const std::string& name : names) {
    if (name.starts_with("system.") != system || name == kAcl || !outlives_content(name)) continue;
    const std::optional<std::string> value = attribute(from, name.c_str());
    if (value && fsetxattr(draft.descriptor(), name.c_str(), value->data(), value->size(), 0) == 0)
      continue;
    if (name.starts_with("system.") && name.ends_with("acl")) draft.fail("keep the ACL of", errno);
  }
}

// The new group gets nothing. The old one's members now count as others, who get no more than
// they had. Entries are sorted, with the group's before the others'.
void withhold_from_group(std::string& acl, mode_t mode) {
  unsigned had = mode >> 3;  // which is the mask
  posix_acl_xattr_entry entry{};
  for (size_t at = sizeof(posix_acl_xattr_header); at < acl.size(); at += sizeof entry) {
    std::memcpy(&entry, &acl[at], sizeof entry);
    if (entry.e_tag == ACL_GROUP_OBJ) had &= std::exchange(entry.e_perm, 0);
    if (entry.e_tag == ACL_OTHER) entry.e_perm &= had;
    std::memcpy(&acl[at], &entry, sizeof entry);
  }
}

bool may_act_as_any_owner() {
  __user_cap_header_struct own{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> held{};
  return syscall(SYS_capget, &own, held.data()) == 0 &&
         (held[0].effective & CAP_TO_MASK(CAP_FOWNER)) != 0;
}

}  // namespace

void require_replaceable(const std::filesystem::path& target, const std::string& name) {
  const auto refuse = [&](const char* reason) {
    throw InputError{fmt::format("can't replace '{}': {}", name, reason)};
  };
  struct statx folder{};
  struct statx old{};
  statx(AT_FDCWD, target.parent_path().c_str(), 0, STATX_MODE | STATX_UID, &folder);
  if ((folder.stx_attributes & STATX_ATTR_APPEND) != 0)
    refuse("nothing in its folder may be renamed; write to another");
  if (statx(AT_FDCWD, target.c_str(), 0, STATX_UID, &old) != 0) return;
  if ((old.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0)
    refuse("it is a mount point; write within a mounted folder");
  if ((old.stx_attributes & STATX_ATTR_APPEND) != 0) refuse("it may only be appended to");
  if ((folder.stx_mode & S_ISVTX) != 0 && geteuid() != old.stx_uid && geteuid() != folder.stx_uid &&
      !may_act_as_any_owner())
    refuse("it is another user's, in a folder with the sticky bit; write to another name");
}

void take_permissions(const File& draft, const std::string& replaced) {
  struct stat old{};
  if (stat(replaced.c_str(), &old) != 0 || ((old.st_mode ^ draft.status().st_mode) & S_IFMT) != 0)
    return;
  const int descriptor = draft.descriptor();
  const std::vector<std::string> names = attribute_names(replaced);
  copy_attributes(draft, replaced, names, false);
  const bool same_group =
      fchown(descriptor, old.st_uid, old.st_gid) == 0 || fchown(descriptor, -1, old.st_gid) == 0;
  if (std::optional<std::string> acl = attribute(replaced, kAcl)) {
    if (!same_group) withhold_from_group(*acl, old.st_mode);
    if (fsetxattr(descriptor, kAcl, acl->data(), acl->size(), 0) != 0)  // which sets the mode
      draft.fail("keep the ACL of", errno);
    return;
  }
  if (errno != ENODATA && errno != ENOTSUP) draft.fail("keep the ACL of", errno);
  fremovexattr(descriptor, kAcl);  // that the folder gave it
  const mode_t all = S_ISDIR(old.st_mode) ? 0777 | S_ISGID | S_ISVTX : 0777;
  fchmod(descriptor, old.st_mode & (same_group ? all : 0700 | (old.st_mode >> 3 & 07)));
  copy_attributes(draft, replaced, names, true);
}

}  // namespace flowrun
