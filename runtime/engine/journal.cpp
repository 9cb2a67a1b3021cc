#include "runtime/engine/journal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "runtime/base/digest.hpp"
#include "runtime/base/own_file.hpp"
#include "runtime/io/output_file.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic = "flowrun journal 3\n";

// Tells a file from any other that has had its name, or is 0 if there is none. An inode number
// alone is soon given out again.
std::uint64_t birth_of(const std::string& path) {
  struct statx found{};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &found) != 0)
    return 0;
  return found.stx_ino + (static_cast<std::uint64_t>(found.stx_btime.tv_sec) << 32) +
         (std::uint64_t{found.stx_btime.tv_nsec} << 20);
}

// Anyone may write in a shared folder.
bool is_own_file(const std::string& path) {
  struct stat found{};
  return lstat(path.c_str(), &found) == 0 && S_ISREG(found.st_mode) && found.st_uid == geteuid();
}

// A size that a crash can't take back.
int64_t lasting_size(const std::string& path) {
  const File file{open(path.c_str(), O_RDONLY | O_CLOEXEC), path};
  const int64_t size = FileVersion::of(path).size;
  if (file) file.sync();
  return size;
}

// Of the first bytes that `read` gives, a piece at a time.
std::string digest_of_pieces(int64_t bytes, const std::function<void(int64_t, Bytes)>& read) {
  constexpr int64_t kPiece = 256 * KiB;
  std::string so_far;
  std::string piece;
  for (int64_t at = 0; at < bytes; at += kPiece) {
    piece.resize(std::min(kPiece, bytes - at));
    read(at, {reinterpret_cast<u8*>(piece.data()), piece.size()});
    so_far = digest(so_far + digest(piece));
  }
  return so_far;
}

}  // namespace

void sync_folders(const std::vector<std::string>& files, const fs::path& except) {
  std::set<fs::path> done{except};
  for (const std::string& file : files) {
    if (done.insert(fs::path{file}.parent_path()).second) sync_folder_of(file);
  }
}

std::string identity_with_inputs(const LoweringState& lowering, const std::string& job) {
  static const std::string kProgram = FileVersion::of(own_file()).text();
  std::string identity = job + kProgram;
  for (const InputFile& input : lowering.read_paths) identity += input.version().text();
  return identity;
}

void require_unchanged(std::span<const InputFile> inputs) {
  each_in_parallel(inputs.size(), [&](size_t k) {
    if (const std::string change = inputs[k].change(); !change.empty())
      throw InputChanged{fmt::format("the input '{}' {} during the job", inputs[k].path(), change)};
  });
}

bool Journal::Record::has_draft(size_t k) const {
  const std::string draft = draft_of(targets[k]);
  return birth_of(draft) == births[k] && FileVersion::of(draft).size >= sizes[k];
}

Journal::Journal(const LoweringState& lowering, const std::string& job, bool restart) {
  for (const auto& [path, at] : lowering.written_paths) {
    if (!is_stream(path)) claim(path, at);
  }
  if (targets_.empty()) return;
  own_.job =
      digest(fmt::format("{}{}", identity_with_inputs(lowering, job), fmt::join(targets_, "\n")));
  path_ = hidden_beside(targets_[0], "checkpoint");
  found_ = load();
  recorded_ = found_.has_value();
  if (found_ && found_->complete) {
    done_ = finish_renaming(*found_) && found_->job == own_.job && !restart;
    clear();
  }
  if (found_ && restart) found_->job.clear();
}

Journal::~Journal() {
  if (!recorded_) clear();
}

// A lock on one byte of the folder, chosen by the file's name, leaves no file behind and ends with
// the process. A folder takes only shared locks, so each run looks for another's.
void Journal::claim(const std::string& target, const Location& at) {
  const fs::path path = target;
  File folder{open(path.parent_path().c_str(), O_RDONLY | O_CLOEXEC), target};
  struct flock byte{};
  byte.l_type = F_RDLCK;
  byte.l_start = std::stoll(digest(path.filename().native()).substr(0, 15), nullptr, 16);
  byte.l_len = 1;
  if (fcntl(folder.descriptor(), F_OFD_SETLK, &byte) == 0) {
    byte.l_type = F_WRLCK;
    if (fcntl(folder.descriptor(), F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK) {
      throw JobError{at, fmt::format("another run is writing '{}'", target)};
    }
  }
  claims_.push_back(std::move(folder));
  targets_.push_back(target);
}

std::optional<Journal::Record> Journal::load() const {
  if (!is_own_file(path_)) return std::nullopt;
  const File file = File::open(path_, O_RDONLY);
  std::uint32_t length = 0;  // of the record, which it follows
  const int64_t end = file.size() - int64_t{sizeof length};
  if (end < 0) return std::nullopt;
  file.read_at(end, {reinterpret_cast<u8*>(&length), sizeof length});
  if (length > end) return std::nullopt;
  std::string stored(length, '\0');
  file.read_at(end - length, {reinterpret_cast<u8*>(stored.data()), stored.size()});
  const std::optional<std::string_view> bytes = unsealed(stored);
  if (!bytes || !bytes->starts_with(kMagic)) return std::nullopt;
  Archive archive{std::string{bytes->substr(kMagic.size())}};
  Record record;
  record.archive(archive);
  const auto read = std::bind_front(&File::read_at, &file);
  if (record.state_bytes != end - length ||
      record.state_digest != digest_of_pieces(record.state_bytes, read))
    return std::nullopt;
  return record;
}

bool Journal::finish_renaming(const Record& record) {
  std::vector<std::string> waiting;
  for (size_t k = 0; k < record.targets.size(); ++k) {
    const std::string& target = record.targets[k];
    if (birth_of(target) == record.births[k]) continue;
    if (!record.has_draft(k)) return false;
    waiting.push_back(target);
  }
  for (const std::string& target : waiting) put_draft_in_place(target, target);
  sync_folders(record.targets);
  return true;
}

std::optional<Grains> Journal::saved_grains() const {
  return found_ && found_->job == own_.job ? std::optional{found_->grains} : std::nullopt;
}

std::optional<Archive> Journal::begin(const std::string& plan, const Grains& grains) {
  own_.plan = digest(plan);
  own_.grains = grains;
  bool usable = found_ && found_->job == own_.job && found_->plan == own_.plan;
  for (size_t k = 0; usable && k < found_->targets.size(); ++k) usable = found_->has_draft(k);
  if (!usable) {
    clear();
    return std::nullopt;
  }
  return Archive{[file = std::make_shared<File>(File::open(path_, O_RDONLY)), at = int64_t{0}](
                     void* data, size_t size) mutable {
                   file->read_at(at, {static_cast<u8*>(data), size});
                   at += static_cast<int64_t>(size);
                 },
                 true};
}

void Journal::write(bool complete, Store& state) {
  Record record = own_;
  record.complete = complete;
  for (const std::string& target : targets_) {
    const std::uint64_t birth = birth_of(draft_of(target));
    if (birth == 0) continue;
    record.targets.push_back(target);
    record.births.push_back(birth);
    record.sizes.push_back(complete ? FileVersion::of(draft_of(target)).size
                                    : lasting_size(draft_of(target)));
  }
  sync_folders(targets_, fs::path{path_}.parent_path());  // that one is synced with the record
  OutputFile file{path_};
  file.make_private();
  file.open({});
  record.state_bytes = state.extent().count;
  record.state_digest = digest_of_pieces(record.state_bytes, [&](int64_t at, Bytes piece) {
    state.read(at, piece);
    file.append(piece);
  });
  Archive archive;
  archive.bytes() = kMagic;
  record.archive(archive);
  const std::string stored = sealed(archive.bytes());
  const auto length = static_cast<std::uint32_t>(stored.size());
  file.append(stored);
  file.append(ConstBytes{reinterpret_cast<const u8*>(&length), sizeof length});
  file.sync();
  file.commit();
  sync_folder_of(path_);
  recorded_ = true;
}

void Journal::save(Store& state) { write(false, state); }

// One rename is atomic by itself, unless it would leave a checkpoint without its draft.
void Journal::commit(const std::function<void()>& rename_all) {
  if (Store none; targets_.size() > 1 || recorded_) write(true, none);
  rename_all();
  if (recorded_ || syncs_folders_) sync_folders(targets_);
  if (recorded_) unlink(path_.c_str());
  targets_.clear();
}

std::vector<std::string> Journal::kept_files() const {
  std::vector<std::string> kept;
  if (!recorded_) return kept;
  for (const std::string& target : targets_) kept.push_back(draft_of(target));
  kept.push_back(path_);
  std::erase_if(kept, [](const std::string& path) { return birth_of(path) == 0; });
  return kept;
}

// The record goes first, so that none ever names a draft of another run.
void Journal::clear() {
  if (targets_.empty()) return;
  remove_if_present(path_);
  remove_if_present(draft_of(path_));
  for (const std::string& target : targets_) remove_if_present(draft_of(target));
  for (size_t k = 0; found_ && k < found_->targets.size(); ++k) {
    const std::string draft = draft_of(found_->targets[k]);
    if (birth_of(draft) == found_->births[k]) remove_if_present(draft);
  }
  found_.reset();
  recorded_ = false;
}

}  // namespace flowrun
