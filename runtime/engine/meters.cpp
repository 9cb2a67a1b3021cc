#include "runtime/engine/meters.hpp"

#include <fmt/format.h>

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
  Meter& meter = of(stage);
  const std::scoped_lock lock{meter.mutex};
  meter.spans += std::max(0.0, end - std::max(begin, meter.latest));
  meter.latest = std::max(meter.latest, end);
}

void Meters::add_to(Report& report) const {
  for (size_t k = 0; k < meters_.size(); ++k) {
    report.stages[k].busy_seconds += std::max(meters_[k].spans, meters_[k].work / threads_);
    report.stages[k].bytes += meters_[k].bytes;
  }
  report.bytes_read += bytes_read;
  report.bytes_written += bytes_written;
  report.clipped += clipped;
}

}  // namespace flowrun
