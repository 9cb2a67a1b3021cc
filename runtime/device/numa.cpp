#include "runtime/device/numa.hpp"

#include <fmt/format.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

cpu_set_t allowed_cores() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}

std::string pci_folder(const std::string& address) {
  return "/sys/bus/pci/devices/" + lower_case(address) + "/";
}

}  // namespace

std::optional<int> numa_node_of(const std::string& pci_address) {
  std::string online;
  std::ifstream{"/sys/devices/system/node/online"} >> online;
  if (online.find_first_of(",-") == std::string::npos) return std::nullopt;
  int node = -1;
  const bool known = !(std::ifstream{pci_folder(pci_address) + "numa_node"} >> node).fail();
  return known && node >= 0 ? std::optional{node} : std::nullopt;
}

// An idle link slows down, so this takes the best that both of its ends can do.
std::optional<double> pci_bytes_per_second(const std::string& pci_address) {
  const auto least = [folder = pci_folder(pci_address)](const char* file) {
    double own = 0;
    double port = 0;
    std::ifstream{folder + file} >> own;
    std::ifstream{folder + "../" + file} >> port;
    return port > 0 ? std::min(own, port) : own;
  };
  const double bytes = least("max_link_speed") * least("max_link_width") * 1e9 / 8 * 128 / 130;
  return bytes > 0 ? std::optional{bytes} : std::nullopt;
}

std::vector<int> cores_on(int node) {
  const cpu_set_t allowed = allowed_cores();
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed) &&
        access(fmt::format("/sys/devices/system/node/node{}/cpu{}", node, core).c_str(), F_OK) == 0)
      cores.push_back(core);
  }
  return std::ssize(cores) < CPU_COUNT(&allowed) ? cores : std::vector<int>{};
}

// Containers often refuse the call, which costs only speed. libnuma would add to every start.
void prefer_node(int node, u8* pages, int64_t bytes) {
  constexpr size_t kBits = 8 * sizeof(unsigned long);
  std::vector<unsigned long> nodes(node / kBits + 2);
  nodes[node / kBits] = 1UL << (node % kBits);
  syscall(SYS_mbind, pages, bytes, MPOL_PREFERRED, nodes.data(), nodes.size() * kBits, 0);
}

OnCores::OnCores(std::span<const int> cores) {
  if (cores.empty()) return;
  before_ = allowed_cores();
  cpu_set_t set{};
  for (const int core : cores) CPU_SET(core, &set);
  sched_setaffinity(0, sizeof set, &set);
}

OnCores::~OnCores() {
  if (before_) sched_setaffinity(0, sizeof *before_, &*before_);
}

}  // namespace flowrun
