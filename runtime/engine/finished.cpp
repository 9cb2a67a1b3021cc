#include "runtime/engine/finished.hpp"

#include <sys/xattr.h>

#include <fstream>

#include "runtime/base/digest.hpp"
#include "runtime/engine/journal.hpp"
#include "runtime/io/output_file.hpp"
#include "runtime/io/paths.hpp"
#include "runtime/io/permissions.hpp"

namespace flowrun {

FinishedMark::FinishedMark(const LoweringState& lowering, const std::string& job)
    : identity_{identity_with_inputs(lowering, job)} {
  for (const auto& written : lowering.written_paths) targets_.push_back(written.first);
  if (std::ranges::any_of(targets_, is_stream) ||
      std::ranges::any_of(lowering.read_paths, is_stream))
    targets_.clear();
}

// Setting the attribute alters a file's change time, so this uses that of its last write.
std::string FinishedMark::text() const {
  std::string all = identity_;
  for (const std::string& target : targets_) {
    struct stat found{};
    stat(target.c_str(), &found);
    all += fmt::format("{} {} {}.{}\n", target, found.st_size, found.st_mtim.tv_sec,
                       found.st_mtim.tv_nsec);
  }
  return digest(all);
}

bool FinishedMark::is_set() const {
  if (targets_.empty()) return false;
  const std::string wanted = text();
  std::string found(wanted.size(), '\0');
  if (getxattr(targets_[0].c_str(), kFinishedAttribute, found.data(), found.size()) < 0 &&
      errno == ENOTSUP)
    std::ifstream{hidden_beside(targets_[0], "finished")}.read(found.data(), std::ssize(found));
  return found == wanted;
}

// A mark that is lost costs only time.
void FinishedMark::set() const {
  if (targets_.empty()) return;
  const std::string mark = text();
  if (setxattr(targets_[0].c_str(), kFinishedAttribute, mark.data(), mark.size(), 0) == 0 ||
      errno != ENOTSUP)
    return;
  const std::string path = hidden_beside(targets_[0], "finished");
  unlink(path.c_str());  // it may be somebody's link
  write_whole(OutputFile{path}, mark);
}

}  // namespace flowrun
