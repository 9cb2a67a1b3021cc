#include "runtime/engine/meters.hpp"

#include <fmt/format.h>
#include <tbb/task_arena.h>

namespace flowrun {

void Trace::add(Stage stage, int row, int64_t chunk, double begin, double end) {
  constexpr size_t kMostSpans = 1'000'000;  // about what Perfetto opens comfortably
  const std::scoped_lock lock{mutex_};
  if (spans_.size() < kMostSpans) spans_.push_back({stage, row, chunk, begin, end});
}

std::string Trace::json() const {
  const std::scoped_lock lock{mutex_};
  const Report names;
  std::string text =
      R"({"traceEvents": [{"name": "process_name", "ph": "M", "pid": 1, "args": {"name": "flowrun"}})";
  for (const Span& span : spans_) {
    text += fmt::format(
        ",\n"
        R"({{"name": "{}", "ph": "X", "pid": 1, "tid": {}, "ts": {:.3f}, "dur": {:.3f}, "args": {{"chunk": {}}}}})",
        names.stages[static_cast<size_t>(span.stage)].name, span.row, (span.begin - origin_) * 1e6,
        (span.end - span.begin) * 1e6, span.chunk);
  }
  return text + "]}\n";
}

// Spans arrive roughly in the order of their ends, so one mark is enough to find their overlap.
void Meters::add_span(Stage stage, double begin, double end) {
  Spans& spans = spans_[static_cast<size_t>(stage)];
  const std::scoped_lock lock{spans.mutex};
  spans.seconds += std::max(0.0, end - std::max(begin, spans.latest));
  spans.latest = std::max(spans.latest, end);
}

Meters::Tally& Meters::own(Stage stage) {
  const auto thread = static_cast<size_t>(tbb::this_task_arena::current_thread_index());
  return shards_[thread % shards_.size()].stages[static_cast<size_t>(stage)];
}

int64_t Meters::bytes(Stage stage) const {
  int64_t total = 0;
  for (const Shard& shard : shards_) total += shard.stages[static_cast<size_t>(stage)].bytes;
  return total;
}

void Meters::add_to(Report& report) const {
  for (size_t k = 0; k < kStages; ++k) {
    double work = 0;
    for (const Shard& shard : shards_) work += shard.stages[k].work;
    report.stages[k].busy_seconds += std::max(spans_[k].seconds, work / threads_);
    report.stages[k].bytes += bytes(static_cast<Stage>(k));
  }
  report.bytes_read += bytes(Stage::read);
  report.bytes_written += bytes(Stage::write);
  report.clipped += clipped;
}

}  // namespace flowrun
