// On a host with several NUMA nodes, a GPU is fed faster from its own.
#pragma once

#include <sched.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/buffer.hpp"
#include "runtime/base/range.hpp"

namespace flowrun {

// The node of a PCI device such as "0000:3B:00.0". None on a host with one node.
std::optional<int> numa_node_of(const std::string& pci_address);

// What its link carries one way, if Linux tells.
std::optional<double> pci_bytes_per_second(const std::string& pci_address);

// The node's cores that this thread may use. None if it may use no others, or none of them.
std::vector<int> cores_on(int node);

// Asks for pages that haven't been touched yet to come from the node.
void prefer_node(int node, u8* pages, int64_t bytes);

// While it lasts, this thread keeps to some cores. Threads that it starts stay there for good.
class OnCores {
 public:
  explicit OnCores(std::span<const int> cores);  // none leaves it as it is
  OnCores(const OnCores&) = delete;
  ~OnCores();

 private:
  std::optional<cpu_set_t> before_;
};

}  // namespace flowrun
