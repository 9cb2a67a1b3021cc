#pragma once

#include <mutex>
#include <set>

#include "runtime/io/paths.hpp"
#include "runtime/job/jobs.hpp"
#include "runtime/plan/op.hpp"

namespace flowrun {

// The files of all the runs of `each`, so that no two write one file, and none writes one that any
// reads. Its calls throw JobError if they would.
class Claims {
 public:
  using Outputs = std::vector<std::pair<std::string, Location>>;

  // Claims the files that the jobs' keys name. Only if an output exists does it open any, to find
  // the files behind them.
  Claims(const Jobs& jobs, const Registry& registry);

  // A file that no key names, such as the second of a pair, is claimed only when its run starts.
  void add_outputs(size_t job, const Outputs& outputs);
  std::vector<std::string> outputs() const;

 private:
  const Jobs& jobs_;
  void add_inputs(std::span<const InputFile> files);

  std::set<FileIdentity> inputs_;
  std::mutex mutex_;
  std::map<std::string, size_t> writers_;
};

}  // namespace flowrun
