#pragma once

#include <functional>

#include "runtime/job/job.hpp"

namespace flowrun {

// One job, or one for each match of `each`. All but the first are made when they are asked for, on
// any thread, so a match costs little more than its name.
class Jobs {
 public:
  // The source must outlive it.
  explicit Jobs(const JobSource& source);

  size_t size() const { return std::max<size_t>(matches_.size(), 1); }
  bool has_each() const { return !matches_.empty(); }
  const std::string& match(size_t k) const { return matches_[k]; }
  const JobSpec& front() const { return front_; }
  JobSpec operator[](size_t k) const;

  // Applies to all of them, after any earlier changes.
  void change_settings(std::function<void(Settings&)> change);
  // Keeps the matches first, first + step, and so on. There must be one.
  void keep_every(size_t first, size_t step);

 private:
  JobSpec of_match(size_t k) const;

  const JobSource& source_;
  std::shared_ptr<const Item> root_;
  Params given_;
  std::string pattern_;
  std::vector<std::string> matches_;
  int64_t listed_bytes_ = 0;
  std::vector<std::function<void(Settings&)>> changes_;
  JobSpec front_;
};

}  // namespace flowrun
