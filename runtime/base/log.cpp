#include "runtime/base/log.hpp"

#include <spdlog/cfg/env.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <cstdlib>
#include <mutex>

namespace flowrun {
namespace {

using spdlog::level::level_enum;
static_assert(static_cast<int>(LogLevel::debug) == level_enum::debug &&
              static_cast<int>(LogLevel::off) == level_enum::off);

constexpr const char* kName = "flowrun";

class HostSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  // It passes on the bare text, and a formatter would take longer to make than all the rest.
  explicit HostSink(LogSink take) : base_sink{nullptr}, take_{std::move(take)} {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    take_(static_cast<LogLevel>(message.level), fmt::format("{}\n", message.payload));
  }
  void flush_() override {}

  LogSink take_;
};

}  // namespace

Log::Log(LogLevel least, LogSink sink)
    : logger_{
          std::make_shared<spdlog::logger>(kName, std::make_shared<HostSink>(std::move(sink)))} {
  logger_->set_level(static_cast<level_enum>(least));
  // What the host's sink throws fails the job. spdlog would print it, and go on.
  logger_->set_error_handler([](const std::string&) { throw; });
}

Log Log::to_standard_error(LogLevel least) {
  Log log;
  log.logger_ =
      std::make_shared<spdlog::logger>(kName, std::make_shared<spdlog::sinks::stderr_sink_mt>());
  log.logger_->set_level(static_cast<level_enum>(least));
  log.logger_->set_pattern("%v");
  return log;
}

bool Log::shows(LogLevel level) const {
  return logger_ && logger_->should_log(static_cast<level_enum>(level));
}

void Log::write(LogLevel level, std::string_view text) const {
  if (text.ends_with('\n')) text.remove_suffix(1);
  if (logger_) logger_->log(static_cast<level_enum>(level), spdlog::string_view_t{text});
}

// spdlog applies the variable only to loggers in its registry, so a stand-in goes there.
LogLevel log_level_from_environment() {
  if (std::getenv("SPDLOG_LEVEL") == nullptr) return LogLevel::info;
  const auto stand_in = std::make_shared<spdlog::logger>(kName);
  spdlog::initialize_logger(stand_in);
  spdlog::cfg::load_env_levels();
  spdlog::drop(kName);
  return static_cast<LogLevel>(stand_in->level());
}

}  // namespace flowrun
