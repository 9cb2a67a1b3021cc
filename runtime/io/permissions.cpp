#include "runtime/io/permissions.hpp"

#include <linux/posix_acl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstring>
#include <sstream>
#include <utility>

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

}  // namespace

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
