#pragma once

#include "kernels/hmmsearch/tables.hpp"
#include "runtime/plan/binned.hpp"

namespace flowrun::hmm {

// It is the same for every search, so it can be compiled ahead of them.
std::string cuda_source_of(Task task);

// One Task on the bins that it owns. Its inputs are their frames and, on a GPU, the tables.
class SearchStep final : public Step {
 public:
  SearchStep(Grain grain, Task task, std::shared_ptr<TableBlock> tables, Bins::Options options);

  // Has `producer` see `in` and fill the step's bins, and gives the step's results.
  static Stream add(Builder& graph, const Stream& in, std::shared_ptr<SerialHostStage> producer,
                    const std::shared_ptr<SearchStep>& step, int64_t guess = 0);
  // The results for an item too large for any frame, in memory from the stores' budget.
  Memory run_on_host(const Bin& bin, int64_t part) const;

  int64_t workspace(int64_t capacity, Place place) const override;
  Kernel cpu_kernel(int64_t capacity) const override;
  std::string cuda_source() const override { return cuda_source_of(task_); }
  Kernel cuda_kernel(const Module& module, int64_t capacity) const override;
  void preload() const override { tables_->tables(Place::cuda); }

  const std::shared_ptr<Bins> bins;

 private:
  Task task_;
  std::shared_ptr<TableBlock> tables_;
  int64_t row_bytes_;
  int64_t judges_;  // warps
};

}  // namespace flowrun::hmm
