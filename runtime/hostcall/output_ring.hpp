#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include <flowrun/hostcall/protocol.hpp>

#include "runtime/hostcall/batch.hpp"
#include "runtime/hostcall/file_table.hpp"
#include "runtime/hostcall/monitor.hpp"
#include "runtime/hostcall/worker_pool.hpp"

namespace flowrun::hostcall {

/// The host's side of a channel's ring. Threads format batches of records side by side; the text
/// is written in the ring's order, and only then are its cells given back.
class OutputRing {
 public:
  OutputRing(const Link& link, FileTable& files, Monitor& monitor)
      : link_{link}, files_{files}, monitor_{monitor} {}

  /// Handles one batch, if there is one.
  bool serve(WorkerPool& pool);

  /// Promises that no kernel is running, so a record that is still unpublished never will be and
  /// those behind it need not wait.
  void skip_holes();

  /// Whether all that can be written has been.
  [[nodiscard]] bool drained();

 private:
  struct Work {
    Word first = 0;
    Word end = 0;
    std::vector<Word> record_cells;
    Batch batch;
    bool formatted = false;
  };

  [[nodiscard]] Word published_cells(Word first) const;
  Work* claim();
  void format(Work& work) const;
  void commit(Work& work);
  void write(const Batch& batch);

  const Link link_;
  FileTable& files_;
  Monitor& monitor_;

  std::atomic<Word> next_ = 0;       // the first cell not yet claimed; changed under the mutex
  std::atomic<Word> holes_end_ = 0;  // below this cell, a missing stamp is stepped over

  std::mutex mutex_;
  std::deque<Work> claimed_;  // in ring order
  bool writing_ = false;
};

}  // namespace flowrun::hostcall
