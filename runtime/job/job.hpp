#pragma once

#include <filesystem>
#include <memory>

#include "runtime/job/params.hpp"
#include "runtime/job/settings.hpp"

namespace flowrun {

// A job with its params filled in. The ops check their own nodes when it is planned.
struct JobSpec {
  std::filesystem::path folder;  // the job's own files are relative to this
  std::vector<Item> nodes;
  std::map<std::string, Number> constants;
  Settings settings;
  std::string each_pattern{};  // no output may match it
  std::string each_match{};
  int64_t listed_bytes = 0;  // of `host_memory`, which keeping track of all the matches takes
};

// A job's text, and what the caller puts in place of its defaults.
struct JobSource {
  std::string text;
  std::string name;
  std::filesystem::path folder{};
  Params params{};
  std::map<std::string, std::string> settings{};
  std::shared_ptr<const Item> data{};  // in place of `text`, if that is parsed or there is none

  static JobSource from_file(const std::string& path);
  // The job and its params. Settings are no part of it, since results don't depend on them.
  std::string identity() const;
};

const std::vector<Key>& job_keys();

}  // namespace flowrun
