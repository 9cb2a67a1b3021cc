#pragma once

#include <cstring>
#include <flowrun/errors.hpp>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

namespace flowrun {

// Saves values to bytes, or restores them, through the same calls. The bytes suit only the program
// that wrote them.
class Archive {
 public:
  using Move = std::function<void(void* data, size_t size)>;

  Archive() = default;
  explicit Archive(std::string bytes) : bytes_{std::move(bytes)}, restoring_{true} {}
  // For what may be too large to hold. `move` saves or restores each piece, in place of `bytes`.
  Archive(Move move, bool restoring) : move_{std::move(move)}, restoring_{restoring} {}

  bool restoring() const { return restoring_; }
  std::string& bytes() { return bytes_; }

  template <class... Values>
  void operator()(Values&... values) {
    (one(values), ...);
  }

  void raw(void* data, size_t size) {
    if (size == 0) return;
    if (move_) return move_(data, size);
    if (!restoring_) return static_cast<void>(bytes_.append(static_cast<const char*>(data), size));
    if (size > bytes_.size() - read_) throw Error{"a checkpoint ends early; run with --restart"};
    std::memcpy(data, &bytes_[read_], size);
    read_ += size;
  }

 private:
  template <class Value>
  void one(Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value>) {
      raw(&value, sizeof value);
    } else {
      size_t count = value.size();
      one(count);
      value.resize(count);
      if constexpr (std::is_trivially_copyable_v<typename Value::value_type>) {
        raw(value.data(), count * sizeof value[0]);
      } else {
        for (auto& entry : value) one(entry);
      }
    }
  }

  Move move_;
  std::string bytes_;
  size_t read_ = 0;
  bool restoring_ = false;
};

// A part of a job that keeps state from chunk to chunk. A job resumes only if all of them can.
class Stateful {
 public:
  virtual ~Stateful() = default;
  virtual bool can_resume() const { return false; }
  // Saves while no chunk is in flight, or restores before the run.
  virtual void archive(Archive&) {}
  // After a run that succeeded: gets ready for another, if it can, so that the plan may be kept.
  virtual bool rewind() { return false; }
};

}  // namespace flowrun
