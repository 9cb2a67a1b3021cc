#pragma once

#include <atomic>

#include <flowrun/hostcall/protocol.hpp>

namespace flowrun::hostcall {

/// Reads a word that the device writes; what it wrote before is then visible too.
inline Word observe(Word& word) { return std::atomic_ref{word}.load(std::memory_order_acquire); }

/// Writes a word that the device polls.
inline void publish(Word& word, Word value) {
  std::atomic_ref{word}.store(value, std::memory_order_release);
}

}  // namespace flowrun::hostcall
