#include "kernels/hmmsearch/results.hpp"

#include <tbb/parallel_for.h>

#include "runtime/base/parallel.hpp"

namespace flowrun::hmm {
namespace {

template <class Work>
void for_each_below(size_t count, const Work& work) {
  tbb::parallel_for(size_t{0}, count, work);
}

class ResultsSink final : public Sink {
 public:
  ResultsSink(std::shared_ptr<const Findings> findings, std::vector<TextOutput> outputs,
              StoreSpace space)
      : findings_{std::move(findings)}, outputs_{std::move(outputs)}, space_{std::move(space)} {}

  Roles roles() override { return {}; }
  void open(const Stopping& stopping) override {
    stopping_ = stopping;
    for (TextOutput& output : outputs_) output.file.open(stopping);
  }
  void put(int64_t, ConstBytes) override {}

  // Two streams may be one, such as a terminal, so each is finished before the next starts.
  void sync() override {
    std::vector<TextOutput*> together;
    bool has_stream = false;
    for (TextOutput& output : outputs_) {
      if (!output.file.is_regular() && std::exchange(has_stream, true))
        write(std::exchange(together, {}));
      together.push_back(&output);
    }
    if (!together.empty()) write(together);
  }

  void commit() override {
    for (TextOutput& output : outputs_) output.file.commit();
  }

 private:
  using Outputs = std::span<TextOutput* const>;

  void write(Outputs outputs) {
    for (TextOutput* output : outputs) output->file.append(output->format.head(*findings_));
    for (int64_t first = 0; first < findings_->queries();) {
      if (stopping_ && stopping_()) throw Cancelled{};
      const int64_t end = end_of_short_queries(first);
      end > first ? write_together(outputs, {first, end}) : write_alone(outputs, first);
      first = std::max(end, first + 1);
    }
    for_each_below(outputs.size(), [&](size_t k) {
      outputs[k]->file.append(outputs[k]->format.tail(*findings_));
      outputs[k]->file.sync();
    });
  }

  // Of the queries from `first` on whose texts can all be held at once.
  int64_t end_of_short_queries(int64_t first) const {
    int64_t end = first;
    for (int64_t room = hits_at_once(); end < findings_->queries(); ++end) {
      room -= 1 + findings_->tally(end).hits;
      if (room < 0) break;
    }
    return end;
  }

  void write_together(Outputs outputs, Range queries) {
    std::vector texts(outputs.size(), std::vector<Text>(queries.size()));
    for_each_below(queries.size(), [&](size_t k) {
      const Ranked ranked{*findings_, queries.begin + static_cast<int64_t>(k), space_};
      for (size_t output = 0; output < outputs.size(); ++output)
        outputs[output]->format.body(ranked, texts[output][k]);
    });
    for_each_below(outputs.size(), [&](size_t output) {
      std::string joined;
      for (const Text& text : texts[output]) joined += text.held;
      outputs[output]->file.append(joined);
    });
  }

  void write_alone(Outputs outputs, int64_t query) {
    const Ranked ranked{*findings_, query, space_};
    for_each_below(outputs.size(), [&](size_t k) {
      Text text{.drain = [&](std::string_view part) {
        if (stopping_ && stopping_()) throw Cancelled{};
        outputs[k]->file.append(part);
      }};
      outputs[k]->format.body(ranked, text);
      text.drain(text.held);
    });
  }

  std::shared_ptr<const Findings> findings_;
  std::vector<TextOutput> outputs_;
  StoreSpace space_;
  Stopping stopping_;
};

}  // namespace

void Text::add_each(int64_t count, const std::function<void(std::string&, int64_t)>& of) {
  for (int64_t first = 0; first < count; first += hits_at_once()) {
    const int64_t size = std::min(hits_at_once(), count - first);
    std::vector<std::string> pieces(ceil_div(size, kHitsInATask));
    in_parallel(size, kHitsInATask, [&](Range part) {
      for (int64_t k = part.begin; k < part.end; ++k) of(pieces[k / kHitsInATask], first + k);
    });
    for (const std::string& piece : pieces) held += piece;
    if (!drain) continue;
    drain(held);
    held.clear();
  }
}

std::shared_ptr<Sink> results_sink(std::shared_ptr<const Findings> findings,
                                   std::vector<TextOutput> outputs, StoreSpace space) {
  return std::make_shared<ResultsSink>(std::move(findings), std::move(outputs), std::move(space));
}

}  // namespace flowrun::hmm
