#pragma once

#include <filesystem>

#include "runtime/io/file.hpp"
#include "runtime/plan/planner.hpp"

namespace flowrun {

// Adds the versions of the program and of the inputs to what else identifies a job.
std::string identity_with_inputs(const LoweringState& lowering, const std::string& job);

struct InputChanged : IoError {
  using IoError::IoError;
};
// Throws that if the job may have read parts of two versions of a file.
void require_unchanged(std::span<const InputFile> inputs);

// Makes the files' names last, with one sync for each folder.
void sync_folders(const std::vector<std::string>& files, const std::filesystem::path& except = {});

// One run's claim on its output files, and the record beside them that lets a later run finish its
// work: either a checkpoint, or a note that every draft is complete.
class Journal {
 public:
  // `job` identifies everything but the inputs, which `opened` names. Throws InputError if another
  // run is writing one of the outputs. Finishes any renaming that was interrupted.
  Journal(const LoweringState& lowering, const std::string& job, bool restart);
  Journal(const Journal&) = delete;
  // Drafts that no record needs are removed.
  ~Journal();

  bool has_outputs() const { return !targets_.empty(); }
  // That renaming was all that was left of this same job.
  bool job_is_done() const { return done_; }
  // What this job's checkpoint was planned with, if it has one.
  std::optional<Grains> saved_grains() const;

  // Gives the checkpoint's state if it was made by this job and plan, and otherwise clears it.
  std::optional<Archive> begin(const std::string& plan, const Grains& grains);
  void save(Store& state);
  // For one of many runs, whose folders are synced once after the last.
  void leave_folders_unsynced() { syncs_folders_ = false; }
  // Puts all the synced drafts in place, by calling `rename_all`.
  void commit(const std::function<void()>& rename_all);
  // The drafts and the record that would stay if the run ended now.
  std::vector<std::string> kept_files() const;
  void clear();

 private:
  struct Record {
    std::string job;
    std::vector<std::string> targets{};
    std::vector<std::uint64_t> births{};  // of their drafts
    std::vector<int64_t> sizes{};
    bool complete = false;
    std::string plan{};
    Grains grains{};
    // The state comes before the record in their file, since it may be too large to hold.
    int64_t state_bytes = 0;
    std::string state_digest{};

    // Whether that target's draft is still the same file, and no shorter.
    bool has_draft(size_t k) const;
    void archive(Archive& archive) {
      archive(job, targets, births, sizes, complete, plan, grains, state_bytes, state_digest);
    }
  };

  void claim(const std::string& target, const Location& at);
  std::optional<Record> load() const;
  void write(bool complete, Store& state);
  bool finish_renaming(const Record& record);

  std::vector<std::string> targets_;
  std::vector<File> claims_;
  std::string path_;
  Record own_;
  std::optional<Record> found_;
  bool recorded_ = false;
  bool done_ = false;
  bool syncs_folders_ = true;
};

}  // namespace flowrun
