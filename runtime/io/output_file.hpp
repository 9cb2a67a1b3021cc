#pragma once

#include <filesystem>
#include <memory>

#include "runtime/io/compress.hpp"
#include "runtime/io/disk.hpp"

namespace flowrun {

// Hidden files that belong to an output. Their names follow from its own, so a later run finds
// them.
std::string hidden_beside(const std::filesystem::path& target, std::string_view purpose);
inline std::string draft_of(const std::filesystem::path& target) {
  return hidden_beside(target, "draft");
}
void put_draft_in_place(const std::filesystem::path& target, const std::string& name);
void remove_if_present(const std::string& path);  // a folder with all that it holds
void sync_folder_of(const std::filesystem::path& target);

// Where a result goes. A regular file is written as a draft, which takes the file's place when
// committed. The draft gets a name when it is first synced, and the run's Journal removes it if it
// is never committed. Pipes, devices and descriptors, such as /dev/stderr, are written in place.
class OutputFile {
 public:
  // What becomes of a file that is there. Callers that hold it open need the draft copied into it.
  enum class Existing : std::uint8_t { replace, fill };

  // Checks the path, and touches nothing. "-" is standard output.
  explicit OutputFile(std::string path, Existing existing = Existing::replace);

  // Sends all that is appended through it.
  void compress(std::shared_ptr<Compressor> compressor) { compressor_ = std::move(compressor); }

  const std::string& name() const { return path_; }
  bool is_regular() const { return kind_ == Kind::regular; }
  bool is_live() const { return live_; }
  bool is_seekable() const { return can_rewrite_header() && !compressor_ && !live_; }
  bool can_rewrite_header() const { return kind_ != Kind::stream; }
  // The path without links, so two names for one place compare equal.
  const std::filesystem::path& target() const { return target_; }
  std::string replaces() const { return replaces_ ? path_ : ""; }

  // These come before `open`. After a restore, it continues the draft that was saved.
  void make_private() { private_ = true; }
  void make_live() { live_ = is_regular(); }
  void archive(Archive& archive);

  void open(const Stopping& stopping);
  // Opens the first rank's draft on the others. Returns false if they can't all write to it.
  bool share(Ranks& ranks);
  void reserve(int64_t bytes);
  void bypass_cache();
  const std::shared_ptr<DiskFile>& file() const { return file_; }
  // Comes before any data, and may come again with as many bytes.
  void write_header(std::string_view bytes);
  void write_at(int64_t offset, ConstBytes bytes) const;
  // Says that these bytes were written by other means.
  void write_behind(int64_t offset, int64_t bytes) const;
  void append(ConstBytes bytes);
  void append(std::string_view text) {
    append({reinterpret_cast<const u8*>(text.data()), text.size()});
  }
  // Says that a live file's first bytes are valid by themselves. It then takes its place, and is
  // cut back to them if the job stops.
  void publish(int64_t valid_bytes);
  // Syncs the draft so far, under a name.
  void persist();
  void sync();
  void commit();  // the caller then syncs the folder, once for all of its files

 private:
  enum class Kind : std::uint8_t { regular, seekable_device, stream };

  struct Published;

  void open_draft();
  void name_draft();
  bool fill_existing() const;
  void open_in_place();
  void write(ConstBytes bytes);

  std::string path_;
  Existing existing_;
  std::filesystem::path target_;
  Kind kind_ = Kind::regular;
  bool replaces_ = false;  // a file, so its draft is private until it takes that one's permissions
  bool named_ = false;     // the draft is
  bool private_ = false;
  bool resumed_ = false;
  bool live_ = false;
  std::shared_ptr<Published> published_;
  int64_t appended_ = 0;
  std::shared_ptr<DiskFile> file_;
  Stopping stopping_;
  // On another rank, it removes the draft unless the flag was cleared. The first may be killed.
  std::shared_ptr<bool> unfinished_;
  std::shared_ptr<Compressor> compressor_;
};

// A small file, written whole or not at all.
void write_whole(OutputFile file, std::string_view text);

}  // namespace flowrun
