#include "bench/limits.hpp"

#include <exception>
#include <iostream>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace flowrun::limits {
namespace {

constexpr const char* usage = R"(usage: flowrun-limits MEASUREMENT

Each prints a rate in bytes per second:
  read FILE        a cached file read by every core
  copy FROM TO BYTES direct|buffered THREADS PIECE_BYTES
                   a copy to a new file, synced
  host-memory      memory bandwidth, reads plus writes
These need a GPU and a build with CUDA:
  feed FILE        a cached file moved to the GPU
  bus              pinned memory to the GPU
  duplex           the same while as much comes back
  device-memory    the GPU's memory bandwidth, reads plus writes
  idle             prints "ready", then holds an idle context until its input ends
)";

using Arguments = std::vector<std::string>;

std::optional<double> measure(const Arguments& args) {
  const auto is = [&](const char* name, std::size_t operands) {
    return args.size() == operands + 1 && args[0] == name;
  };
  if (is("read", 1)) return cached_read_rate(args[1]);
  if (is("host-memory", 0)) return host_memory_bandwidth();
  if (is("copy", 6) && (args[4] == "direct" || args[4] == "buffered")) {
    const CopyMethod method{args[4] == "direct", std::stoi(args[5]), std::stoll(args[6])};
    if (method.threads < 1 || method.piece < 1) return std::nullopt;
    return copy_rate(args[1], args[2], std::stoll(args[3]), method);
  }
#ifdef FLOWRUN_GPU_LIMITS
  if (is("feed", 1)) return feed_rate(args[1]);
  if (is("bus", 0)) return bus_rate();
  if (is("duplex", 0)) return duplex_rate();
  if (is("device-memory", 0)) return device_memory_bandwidth();
#endif
  return std::nullopt;
}

int run(const Arguments& args) {
#ifdef FLOWRUN_GPU_LIMITS
  if (args == Arguments{"idle"}) {
    create_context();
    std::cout << "ready" << std::endl;
    std::cin.ignore(std::numeric_limits<std::streamsize>::max());
    return 0;
  }
#endif
  const std::optional<double> rate = measure(args);
  if (!rate) {
    std::cerr << usage;
    return 2;
  }
  std::cout << *rate << '\n';
  return 0;
}

}  // namespace
}  // namespace flowrun::limits

int main(int argc, char** argv) {
  try {
    return flowrun::limits::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "flowrun-limits: " << error.what() << '\n';
    return 1;
  }
}
