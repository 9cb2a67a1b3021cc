#pragma once

#include <flowrun/hostcall.hpp>

#include "runtime/plan/op.hpp"

namespace flowrun {

// The files that a node's `files` lets its kernel open. They are noted among the job's own.
std::vector<hostcall::AllowedFile> allowed_files(const Node& node);

// Serves printf and files for one node.
class StdioService final : public HostService {
 public:
  StdioService(const Node& node, std::vector<hostcall::AllowedFile> files);

  void start(std::function<void(std::exception_ptr)> fail) override;
  void abort() override { service_.abort(); }
  void finish() override;

  hostcall::Service& service() { return service_; }

 private:
  hostcall::Options options_for(const Node& node, std::vector<hostcall::AllowedFile> files);

  std::function<void(std::exception_ptr)> fail_;
  hostcall::Service service_;
};

}  // namespace flowrun
