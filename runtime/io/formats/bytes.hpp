// Numbers in binary headers. flowrun runs on little-endian machines.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace flowrun {

// The number that `bytes` start with.
template <class T>
T from_bytes(std::string_view bytes, bool big_endian = false) {
  std::string own{bytes.substr(0, sizeof(T))};
  own.resize(sizeof(T));
  if (big_endian) std::ranges::reverse(own);
  T value;
  std::memcpy(&value, own.data(), sizeof value);
  return value;
}

inline std::span<const unsigned char> as_bytes(std::string_view text) {
  return {reinterpret_cast<const unsigned char*>(text.data()), text.size()};
}

template <class T>
std::string to_bytes(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace flowrun
