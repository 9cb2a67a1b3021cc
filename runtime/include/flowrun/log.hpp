// What flowrun tells its host while it works. See docs/embedding.md.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace flowrun {

/// `debug` has the planner's decisions, and `info` each job's summary. Numbered as in spdlog.
enum class LogLevel : std::uint8_t { debug = 1, info = 2, warn = 3, error = 4, off = 6 };

/// Gets one message, which ends with a newline. Calls come from any thread, but one at a time.
using LogSink = std::function<void(LogLevel, const std::string&)>;

}  // namespace flowrun
