#include "runtime/engine/outcome.hpp"

#include "runtime/cluster/ranks.hpp"

namespace flowrun {
namespace {

void archive(Archive& archive, Report& report) {
  size_t shares = report.shares.size();
  archive(report.resumed, report.passes, report.chunks, report.bytes_read, report.bytes_written,
          report.peak_device_bytes, report.peak_host_bytes, report.clipped, report.skipped,
          report.streaming_seconds, report.chunks_decoded_on_cpu, report.chunks_decoded_on_device,
          report.stored_bytes_read, shares);
  for (StageReport& stage : report.stages) archive(stage.busy_seconds, stage.bytes);
  report.shares.resize(shares);
  for (ShareReport& share : report.shares) archive(share.position, share.device, share.chunks);
}

}  // namespace

void add(Outcome& total, const Outcome& part, bool together) {
  Report& sum = total.report;
  const Report& report = part.report;
  for (const auto count : {&Report::chunks, &Report::bytes_read, &Report::bytes_written,
                           &Report::clipped, &Report::skipped, &Report::chunks_decoded_on_cpu,
                           &Report::chunks_decoded_on_device, &Report::stored_bytes_read})
    sum.*count += report.*count;
  for (const auto peak : {&Report::peak_device_bytes, &Report::peak_host_bytes})
    sum.*peak = together ? sum.*peak + report.*peak : std::max(sum.*peak, report.*peak);
  const auto add_time = [&](double& seconds, double more) {
    seconds = together ? std::max(seconds, more) : seconds + more;
  };
  add_time(sum.streaming_seconds, report.streaming_seconds);
  for (size_t k = 0; k < sum.stages.size(); ++k) {
    add_time(sum.stages[k].busy_seconds, report.stages[k].busy_seconds);
    sum.stages[k].bytes += report.stages[k].bytes;
  }
  sum.passes = std::max(sum.passes, report.passes);
  sum.resumed |= report.resumed;
  for (const ShareReport& share : report.shares) sum.add_share(share);
  total.has_effects |= part.has_effects;
}

Report of_all_ranks(Ranks& ranks, Report own) {
  Archive out;
  archive(out, own);
  Outcome total;
  int rank = 0;
  for (std::string& bytes : ranks.gather_bytes(std::move(out.bytes()))) {
    Archive in{std::move(bytes)};
    Outcome part;
    archive(in, part.report);
    for (ShareReport& share : part.report.shares) share.rank = rank;
    add(total, part, false);
    ++rank;
  }
  total.report.ranks = ranks.size();
  total.report.streaming_seconds /= ranks.size();
  for (StageReport& stage : total.report.stages) stage.busy_seconds /= ranks.size();
  return total.report;
}

}  // namespace flowrun
