#include "kernels/hmmsearch/results.hpp"

#include <tbb/parallel_for.h>
#include <tbb/parallel_for_each.h>
#include <tbb/task_arena.h>

namespace flowrun::hmm {
namespace {

// Freeing many hits takes longer than writing them, and several threads only fight over the heap.
void free_later(std::vector<ModelFindings> models) {
  constexpr size_t kManyHits = 5000;
  size_t hits = 0;
  for (const ModelFindings& found : models) hits += found.hits.size();
  if (hits >= kManyHits) tbb::this_task_arena::enqueue([doomed = std::move(models)] {});
}

class ResultsSink final : public Sink {
 public:
  ResultsSink(std::shared_ptr<const Search> search, std::shared_ptr<Findings> findings,
              std::vector<TextOutput> outputs)
      : search_{std::move(search)}, findings_{std::move(findings)}, outputs_{std::move(outputs)} {}

  Roles roles() override { return {}; }
  void open(const Stopping& stopping) override {
    for (TextOutput& output : outputs_) output.file.open(stopping);
  }
  void put(int64_t, ConstBytes) override {}

  void sync() override {
    constexpr size_t kModelsAtOnce = 256;
    for (auto& [file, format] : outputs_) file.append(format.head(*search_));
    for (size_t first = 0; first < findings_->models.size(); first += kModelsAtOnce)
      write_models(first, std::min(kModelsAtOnce, findings_->models.size() - first));
    for (auto& [file, format] : outputs_) file.append(format.tail(*search_));
    tbb::parallel_for_each(outputs_, [](TextOutput& output) { output.file.sync(); });
  }

  void commit() override {
    for (TextOutput& output : outputs_) output.file.commit();
    free_later(std::move(findings_->models));
  }

 private:
  void write_models(size_t first, size_t count) {
    const std::span found = std::span{findings_->models}.subspan(first, count);
    std::vector texts(outputs_.size(), std::vector<Text>(count));
    tbb::parallel_for(size_t{0}, count, [&](size_t k) {
      const Model& model = search_->model(first + k);
      const Spaces spaces = rank(*search_, model, findings_->targets, found[k].hits);
      tbb::parallel_for(size_t{0}, outputs_.size(), [&](size_t output) {
        texts[output][k] =
            outputs_[output].format.body({*search_, model, *findings_, found[k], spaces});
      });
    });
    tbb::parallel_for(size_t{0}, outputs_.size(), [&](size_t output) {
      for (const Text& text : texts[output]) {
        for (const std::string& piece : text) outputs_[output].file.append(piece);
      }
    });
  }

  std::shared_ptr<const Search> search_;
  std::shared_ptr<Findings> findings_;
  std::vector<TextOutput> outputs_;
};

}  // namespace

std::shared_ptr<Sink> results_sink(std::shared_ptr<const Search> search,
                                   std::shared_ptr<Findings> findings,
                                   std::vector<TextOutput> outputs) {
  return std::make_shared<ResultsSink>(std::move(search), std::move(findings), std::move(outputs));
}

}  // namespace flowrun::hmm
