#pragma once

#include <atomic>
#include <optional>
#include <utility>

#include "runtime/base/range.hpp"

namespace flowrun {

class Budget;

// Permission to hold some bytes. Destroying it refunds them.
class Reservation {
 public:
  Reservation() = default;
  Reservation(Reservation&& other) noexcept
      : budget_{std::exchange(other.budget_, nullptr)}, bytes_{other.bytes_} {}
  Reservation& operator=(Reservation&& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  inline ~Reservation();

 private:
  friend class Budget;
  Reservation(Budget& budget, int64_t bytes) : budget_{&budget}, bytes_{bytes} {}

  Budget* budget_ = nullptr;
  int64_t bytes_ = 0;
};

// A hard cap on memory, safe to share between threads. What it grants counts against its parent
// too.
class Budget {
 public:
  explicit Budget(int64_t limit, Budget* parent = nullptr) : limit_{limit}, parent_{parent} {}

  std::optional<Reservation> try_reserve(int64_t bytes) {
    if (!take(bytes)) return std::nullopt;
    return Reservation{*this, bytes};
  }

  int64_t limit() const { return limit_; }
  int64_t held() const { return held_; }
  int64_t peak() const { return peak_; }

 private:
  friend class Reservation;

  bool take(int64_t bytes) {
    int64_t held = held_;
    do {
      if (held + bytes > limit_) return false;
    } while (!held_.compare_exchange_weak(held, held + bytes));
    if (parent_ != nullptr && !parent_->take(bytes)) {
      held_ -= bytes;
      return false;
    }
    for (int64_t peak = peak_; peak < held + bytes;)
      peak_.compare_exchange_weak(peak, held + bytes);
    return true;
  }

  int64_t limit_;
  Budget* parent_;
  std::atomic<int64_t> held_ = 0;
  std::atomic<int64_t> peak_ = 0;
};

Reservation::~Reservation() {
  for (Budget* budget = budget_; budget != nullptr; budget = budget->parent_)
    budget->held_ -= bytes_;
}

}  // namespace flowrun
