#include "runtime/hostcall/output_ring.hpp"

#include <algorithm>
#include <exception>

#include "runtime/hostcall/mapped.hpp"

namespace flowrun::hostcall {
namespace {

constexpr Word kBatchCells = 512;        // some hundred microseconds of formatting
constexpr std::size_t kMaxBatches = 64;  // bounds the text held while a pipe is stalled

}  // namespace

Word OutputRing::published_cells(Word first) const {
  return stamped_cells(observe(link_.stamps[first & (link_.ring_cells - 1)]), first);
}

bool OutputRing::serve(WorkerPool& pool) {
  Work* work = claim();
  if (work == nullptr) return false;
  const WorkerPool::Busy busy{pool};
  if (work->end - work->first >= kBatchCells) monitor_.call_for_help();
  try {
    format(*work);
  } catch (const std::exception& error) {
    monitor_.fail({Error::Cause::kSystem, error.what()});  // still commit, or later text is stuck
  }
  commit(*work);
  return true;
}

OutputRing::Work* OutputRing::claim() {
  if (const Word next = next_; published_cells(next) == 0 && next >= holes_end_) return nullptr;
  const std::unique_lock held{mutex_, std::try_to_lock};
  if (!held || claimed_.size() >= kMaxBatches) return nullptr;

  Word first = next_;
  while (first < holes_end_ && published_cells(first) == 0) ++first;
  std::vector<Word> record_cells;
  Word end = first;
  while (end - first < kBatchCells) {
    const Word cells = published_cells(end);
    if (cells == 0) break;
    record_cells.push_back(cells);
    end += cells;
  }
  Work* work = nullptr;
  if (end != first) {
    work = &claimed_.emplace_back();
    work->first = first;
    work->end = end;
    work->record_cells = std::move(record_cells);
  }
  next_ = end;
  return work;
}

void OutputRing::format(Work& work) const {
  // A private copy is contiguous, and a stray kernel can't change it once it has been checked.
  const Word ring_words = link_.ring_cells * kCellWords;
  std::vector<Word> record;
  Word cell = work.first;
  for (const Word cells : work.record_cells) {
    if (cells > link_.ring_cells) {
      monitor_.fail(damaged_record());
      return;
    }
    const Word start = cell * kCellWords % ring_words;
    const Word before_wrap = std::min(cells * kCellWords, ring_words - start);
    record.assign(link_.ring + start, link_.ring + start + before_wrap);
    record.insert(record.end(), link_.ring, link_.ring + (cells * kCellWords - before_wrap));
    work.batch.add(record);
    cell += cells;
  }
}

// No thread waits for its turn: whoever is writing also writes the batches that finish meanwhile.
void OutputRing::commit(Work& work) {
  std::unique_lock held{mutex_};
  work.formatted = true;
  if (writing_) return;
  writing_ = true;
  while (!claimed_.empty() && claimed_.front().formatted) {
    Work& oldest = claimed_.front();
    held.unlock();
    write(oldest.batch);
    publish(link_.control->consumed, oldest.end);
    oldest.batch = {};  // freed outside the lock
    held.lock();
    claimed_.pop_front();
  }
  writing_ = false;
}

void OutputRing::write(const Batch& batch) {
  try {
    for (const Batch::Run& run : batch.runs()) {
      if (run.error) monitor_.fail(*run.error);
      if (!run.text.empty()) files_.write_queued(run.stream, run.text);
    }
  } catch (const std::exception& error) {
    monitor_.fail({Error::Cause::kSystem, error.what()});
  }
}

void OutputRing::skip_holes() {
  const std::lock_guard held{mutex_};
  holes_end_ = next_ + link_.ring_cells;
}

bool OutputRing::drained() {
  const std::lock_guard held{mutex_};
  return claimed_.empty() && next_ >= holes_end_ && published_cells(next_) == 0;
}

}  // namespace flowrun::hostcall
