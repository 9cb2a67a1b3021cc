#pragma once

#include <fmt/core.h>

#include <flowrun/log.hpp>
#include <memory>
#include <utility>

namespace spdlog {
class logger;
}

namespace flowrun {

// The messages of one job or command. Whoever starts that makes it and chooses where they go.
// Copies share one spdlog logger, which any thread may write to. It keeps spdlog out of our
// headers.
class Log {
 public:
  Log() = default;  // silent
  Log(LogLevel least, LogSink sink);
  static Log to_standard_error(LogLevel least);

  bool shows(LogLevel level) const;
  void write(LogLevel level, std::string_view text) const;

 private:
  std::shared_ptr<spdlog::logger> logger_;
};

// What SPDLOG_LEVEL asks of the logger `flowrun`; by default, `info`.
LogLevel log_level_from_environment();

// While it lives, this thread works for the job that has this log. So the planner and the kernels'
// compilers need no logger passed down, and the process has no global one.
class LogScope {
 public:
  explicit LogScope(const Log* log) : outer_{std::exchange(current(), log)} {}
  LogScope(const LogScope&) = delete;
  ~LogScope() { current() = outer_; }

  static const Log*& current() {
    thread_local const Log* log = nullptr;
    return log;
  }

 private:
  const Log* outer_;
};

inline bool is_logged(LogLevel level) {
  return LogScope::current() != nullptr && LogScope::current()->shows(level);
}

template <class... Values>
void log_at(LogLevel level, fmt::format_string<Values...> format, Values&&... values) {
  if (is_logged(level))
    LogScope::current()->write(level, fmt::format(format, std::forward<Values>(values)...));
}

}  // namespace flowrun
