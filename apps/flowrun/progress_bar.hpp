#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <flowrun/report.hpp>

#include "runtime/base/text.hpp"

namespace flowrun {

// One line on standard error, which is erased in the end.
class ProgressBar {
 public:
  ~ProgressBar() { clear(); }

  void clear() const {
    if (shown_) std::fputs("\r\033[K", stderr);
  }

  void show(const Progress& progress) {
    constexpr size_t kWidth = 24;
    std::string line =
        fmt::format("{}  {}", size_text(progress.bytes),
                    rate_text(static_cast<double>(progress.bytes) / progress.seconds));
    if (const double done = progress.fraction.value_or(0); done > 0) {
      const auto left = static_cast<int64_t>(progress.seconds * (1 - done) / done);
      line = fmt::format("[{:<{}}] {:3.0f}%  {}  {}:{:02} left",
                         std::string(static_cast<size_t>(done * kWidth), '#'), kWidth, 100 * done,
                         line, left / 60, left % 60);
    }
    std::fprintf(stderr, "\r%s\033[K", line.c_str());
    shown_ = true;
  }

 private:
  bool shown_ = false;
};

}  // namespace flowrun
