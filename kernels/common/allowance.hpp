#pragma once

#include "runtime/base/arena.hpp"
#include "runtime/io/formats/format.hpp"
#include "runtime/plan/host_share.hpp"
#include "runtime/plan/op.hpp"

namespace flowrun {

// A share of the host for one node's decoder or compressor. Together they have less than half, so
// that allowing for them never doubles the size that a refusal advises.
inline Allowance allowance_in(const Node& node) {
  constexpr double kForAll = 0.45;
  const auto uses_files = [](const Item& item) {
    return item.find("path") != nullptr || item.find("op")->text == "read";
  };
  const int64_t users = std::max<int64_t>(2, std::ranges::count_if(node.job.nodes, uses_files));
  const HostShare share =
      node.once([&] { return HostShare{kForAll / static_cast<double>(users)}; });
  const Settings& settings = node.job.settings;
  return {static_cast<int64_t>(share.fraction * static_cast<double>(settings.host_cap())),
          settings.threads.value_or(default_threads())};
}

}  // namespace flowrun
