#include <fmt/format.h>

#include <algorithm>
#include <flowrun/report.hpp>

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

double rate_of(int64_t bytes, double seconds) {
  return seconds > 0 ? static_cast<double>(bytes) / seconds : 0;
}

}  // namespace

void Report::add_share(const ShareReport& share) {
  const auto key = [](const ShareReport& s) { return std::pair{s.rank, s.position}; };
  const auto found = std::ranges::lower_bound(shares, key(share), {}, key);
  if (found != shares.end() && key(*found) == key(share)) {
    found->chunks += share.chunks;
  } else {
    shares.insert(found, share);
  }
}

const std::string& Report::bottleneck() const {
  return std::ranges::max_element(stages, {}, &StageReport::busy_seconds)->name;
}

// It holds only numbers and our own words, so nothing needs escaping.
std::string Report::json() const {
  std::string stage_lines;
  for (const StageReport& stage : stages) {
    stage_lines += fmt::format(
        R"({}    "{}": {{"busy_seconds": {:.9f}, "bytes": {}, "bytes_per_second": {:.0f}}})",
        stage_lines.empty() ? "" : ",\n", stage.name, stage.busy_seconds, stage.bytes,
        rate_of(stage.bytes, stage.busy_seconds));
  }
  std::vector<std::string> share_lines;
  for (const ShareReport& share : shares) {
    share_lines.push_back(fmt::format(R"({{"rank": {}, "device": "{}", "chunks": {}}})", share.rank,
                                      share.device, share.chunks));
  }
  return fmt::format(R"({{
  "device": "{}",
  "ranks": {},
  "shares": [{}],
  "resumed": {},
  "passes": {},
  "chunks": {},
  "bytes_read": {},
  "bytes_written": {},
  "chunks_decoded": {{"cpu": {}, "device": {}}},
  "stored_bytes_read": {},
  "peak_device_bytes": {},
  "peak_host_bytes": {},
  "clipped": {},
  "skipped": {},
  "seconds": {:.6f},
  "streaming_seconds": {:.6f},
  "stages": {{
{}
  }},
  "bottleneck": "{}"
}}
)",
                     device, ranks, fmt::join(share_lines, ", "), resumed, passes, chunks,
                     bytes_read, bytes_written, chunks_decoded_on_cpu, chunks_decoded_on_device,
                     stored_bytes_read, peak_device_bytes, peak_host_bytes, clipped, skipped,
                     seconds, streaming_seconds, stage_lines, bottleneck());
}

std::string Report::summary() const {
  std::string text =
      fmt::format("done in {:.2f} s on {}: read {}, wrote {}, streamed at {}\n", seconds,
                  ranks > 1 ? fmt::format("{} in {} ranks", device, ranks) : device,
                  size_text(bytes_read), size_text(bytes_written),
                  rate_text(rate_of(std::max(bytes_read, bytes_written), streaming_seconds)));
  std::string busy;
  for (const StageReport& stage : stages) {
    if (stage.bytes == 0 && stage.busy_seconds == 0) continue;
    busy +=
        fmt::format(" {} {:.0f}%,", stage.name,
                    std::min(100.0, 100 * stage.busy_seconds / std::max(streaming_seconds, 1e-9)));
  }
  if (!busy.empty()) text += fmt::format("busy:{} so the bottleneck is {}\n", busy, bottleneck());
  if (resumed) text += "resumed an interrupted run\n";
  if (skipped > 0)
    text += fmt::format("skipped {} finished file{}\n", skipped, skipped == 1 ? "" : "s");
  if (clipped > 0) text += fmt::format("{} value{} clipped\n", clipped, clipped == 1 ? "" : "s");
  return text;
}

}  // namespace flowrun
