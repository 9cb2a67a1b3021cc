#pragma once

#include <flowrun/log.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace flowrun {

struct Arguments {
  std::vector<std::string> words{};               // the command, its file and name=value
  std::map<std::string, std::string> settings{};  // by their keys in `runtime`
  std::string report{};
  std::string trace{};
  std::string format{};
  std::optional<double> seconds{};
  LogLevel log_level = LogLevel::warn;
  bool restart = false;
  bool dot = false;
  bool markdown = false;
};

// Gives nothing if it has printed the help or the version. Throws InputError.
std::optional<Arguments> parse_arguments(int argc, char** argv);

}  // namespace flowrun
