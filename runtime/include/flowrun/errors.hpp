#pragma once

#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)
namespace flowrun {

// A failure while running. Every exception that flowrun throws is one of these.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct IoError : Error {
  using Error::Error;
};

struct DeviceError : Error {
  using Error::Error;
};

struct Cancelled : Error {
  Cancelled() : Error{"cancelled"} {}
};

// Bad usage, a bad job or bad input: the user can fix it.
struct InputError : Error {
  using Error::Error;
};

// A place in a job. Lines and columns count from 1; line 0 means the whole of `file`.
struct Location {
  std::string file;
  int line = 0;
  int column = 0;

  std::string text() const {
    return line == 0 ? file : file + ":" + std::to_string(line) + ":" + std::to_string(column);
  }
};

struct JobError : InputError {
  JobError(const Location& at, const std::string& problem)
      : InputError{at.text() + ": " + problem} {}
};

}  // namespace flowrun
#pragma GCC visibility pop
