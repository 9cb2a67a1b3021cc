#pragma once

#include <filesystem>

#include "runtime/io/file.hpp"

namespace flowrun {

// The extended attribute in which `each` notes what made a file.
inline constexpr const char* kFinishedAttribute = "user.flowrun.finished";

// Gives a draft the owner, group, mode, ACL and other extended attributes of the file or folder
// that it will replace, if there is one. Where some can't be kept, nobody gains access by that.
void take_permissions(const File& draft, const std::string& replaced);

// Throws InputError if no other file or folder could be renamed to `target`, though it may be
// writable.
void require_replaceable(const std::filesystem::path& target, const std::string& name);

}  // namespace flowrun
