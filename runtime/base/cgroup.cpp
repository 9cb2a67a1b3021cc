#include "runtime/base/cgroup.hpp"

#include <algorithm>
#include <fstream>
#include <string>

#include "runtime/base/range.hpp"

namespace flowrun {
namespace {

using Quota = std::optional<int64_t>;

// No limit is spelt "max" or -1.
Quota positive_number(std::istream&& text) {
  int64_t number = 0;
  return text >> number && number > 0 ? Quota{number} : std::nullopt;
}

Quota memory_in(const std::string& folder, bool unified) {
  return positive_number(
      std::ifstream{folder + (unified ? "/memory.max" : "/memory.limit_in_bytes")});
}

Quota cores_in(const std::string& folder, bool unified) {
  std::ifstream file{folder + (unified ? "/cpu.max" : "/cpu.cfs_quota_us")};
  int64_t time = 0;
  if (!(file >> time) || time <= 0) return std::nullopt;
  const Quota period =
      positive_number(unified ? std::move(file) : std::ifstream{folder + "/cpu.cfs_period_us"});
  return period ? Quota{ceil_div(time, *period)} : std::nullopt;
}

Quota least(const std::string& controller, Quota (*quota_in)(const std::string&, bool)) {
  Quota found;
  std::ifstream groups{"/proc/self/cgroup"};
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    const std::string root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + controller;
    group += "/";
    for (size_t end = 0; end != std::string::npos; end = group.find('/', end + 1)) {
      if (const Quota own = quota_in(root + group.substr(0, end), unified))
        found = std::min(*own, found.value_or(*own));
    }
  }
  return found;
}

}  // namespace

Quota memory_quota() {
  static const Quota kQuota = least("memory", memory_in);
  return kQuota;
}

Quota cpu_quota() {
  static const Quota kQuota = least("cpu", cores_in);
  return kQuota;
}

}  // namespace flowrun
